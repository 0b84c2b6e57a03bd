/* The words for a hang whose cause is the network or a host. */
#include "base/text.h"
#include "diagnose/words/words.h"

void words_summarise_network(struct buffer *out, const struct analysis *analysis)
{
    buffer_puts(out, "data does not arrive on the network of ");
    session_format_hosts(out, analysis->job.session, &analysis->judgement.on_hosts);
}

void words_add_network(const struct analysis *analysis, finding_list *findings)
{
    if (analysis->judgement.cause != CAUSE_HOST)
        return;
    words_add(findings, FINDING_EXPLANATION, &analysis->judgement.on_hosts,
              xstrdup("A host that is down or cut off would explain a hang. One that is only slow "
                      "may answer with a longer --timeout."));
}

char *words_host_check(const struct analysis *analysis)
{
    const struct session *session = analysis->job.session;
    const uint32_t rank = rankset_first(&analysis->judgement.on_hosts);
    const char *host = session_string(session, session_rank(session, rank)->host);
    if (!*host || host[0] == '-')
        return NULL;
    struct buffer text = {0};
    buffer_puts(&text, "ping -c 3 ");
    text_append_quoted(&text, host);
    return buffer_take(&text);
}
