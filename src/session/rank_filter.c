#include "session/rank_filter.h"

#include "base/hostlist.h"

struct rankset session_filter_ranks(const struct session *session, const struct rankset *ranks,
                                    const string_list *hosts)
{
    AUTO_RANKSET present =
        hosts ? session_ranks_on_hosts(session, hosts) : session_all_ranks(session);
    return rankset_intersection(&present, ranks ? ranks : &present);
}

bool session_filter_ranks_by_text(const struct session *session, const char *ranks,
                                  const char *hosts, struct rankset *chosen, struct error *err)
{
    AUTO_RANKSET listed = {0};
    string_list names = {0};
    const bool parsed = (!ranks || rankset_parse(&listed, ranks, err)) &&
                        (!hosts || hostlist_parse(&names, hosts, err));
    if (parsed)
        *chosen = session_filter_ranks(session, ranks ? &listed : NULL, hosts ? &names : NULL);
    string_list_free(&names);
    return parsed;
}
