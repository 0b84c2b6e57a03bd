#include "session/session.h"

#include "base/hostlist.h"
#include "base/map.h"
#include "runtimes/launchers/launcher.h"

#include <string.h>

static const struct column job_columns[] = {
    COLUMN_UP_TO(struct job_info, 1, size, SESSION_MAX_RANKS),
    COLUMN_STRING(struct job_info, 2, id),
    COLUMN_STRING(struct job_info, 3, name),
    COLUMN_STRING(struct job_info, 4, launcher),
    COLUMN_STRING(struct job_info, 5, via),
    COLUMN_STRING(struct job_info, 6, arguments),
    COLUMN_STRING(struct job_info, 7, front_host),
    COLUMN_STRING(struct job_info, 8, view),
    COLUMN_NUMBER(struct job_info, 9, merged_samples),
    COLUMN_STRING(struct job_info, 10, scheduler),
};
const struct schema job_schema = SCHEMA("job", struct job_info, job_columns);

static const struct column rank_columns[] = {
    COLUMN_RANK(struct rank_row, 1, rank),     COLUMN_STRING(struct rank_row, 2, host),
    COLUMN_NUMBER(struct rank_row, 3, pid),    COLUMN_STRING(struct rank_row, 4, command),
    COLUMN_STRING(struct rank_row, 5, folder),
};
const struct schema rank_schema = SCHEMA("ranks", struct rank_row, rank_columns);

static const struct column note_columns[] = {COLUMN_STRING(struct note_row, 1, text)};
const struct schema note_schema = SCHEMA("notes", struct note_row, note_columns);

static const struct column source_columns[] = {
    COLUMN_STRING(struct source_row, 1, file),
    COLUMN_NUMBER(struct source_row, 2, first_line),
    COLUMN_STRING(struct source_row, 3, text),
    COLUMN_BOOL(struct source_row, 4, newer_than_binary),
};
const struct schema source_schema = SCHEMA("sources", struct source_row, source_columns);

const struct table_kind session_tables[] = {
    {11, offsetof(struct session, ranks), &rank_schema},
    {12, offsetof(struct session, notes), &note_schema},
    {13, offsetof(struct session, sources), &source_schema},
};
const size_t session_table_count = COUNT_OF(session_tables);

struct session *session_create(void)
{
    return xcalloc(1, sizeof(struct session));
}

void session_destroy(struct session *session)
{
    if (!session)
        return;
    array_each (sample, &session->samples)
        sample_free(sample);
    array_free(&session->samples);
    for (size_t i = 0; i < session_table_count; i++)
        array_free(table_of(session, &session_tables[i]));
    for (size_t pool = 0; pool < POOL_COUNT; pool++)
        intern_free(&session->pools[pool]);
    free(session);
}

const struct sample *session_last_sample_with(const struct session *session, uint32_t contents)
{
    for (size_t i = session->samples.count; i-- > 0;)
        if (session->samples.items[i].contents & contents)
            return &session->samples.items[i];
    return NULL;
}

struct sample *session_last_sample(const struct session *session)
{
    return session->samples.count ? array_last(&session->samples) : NULL;
}

struct sample *session_add_sample(struct session *session)
{
    const struct sample *last = session_last_sample(session);
    return array_push(&session->samples, (struct sample){.number = last ? last->number + 1 : 1});
}

void session_add_note(struct session *session, const char *format, ...)
{
    AUTO_BUFFER text = {0};
    buffer_print_arguments(&text, format);
    const string_id id = session_add_string(session, text.data);
    array_each (note, &session->notes)
        if (note->text == id)
            return;
    array_push(&session->notes, (struct note_row){id});
}

void session_sort_ranks(struct session *session)
{
    table_sort((struct table *)&session->ranks, sizeof(struct rank_row));
    size_t kept = 0;
    array_each (row, &session->ranks) {
        if (kept > 0 && session->ranks.items[kept - 1].rank == row->rank)
            kept--;
        session->ranks.items[kept++] = *row;
    }
    session->ranks.count = kept;
}

void session_sort(struct session *session)
{
    session_sort_ranks(session);
    array_each (sample, &session->samples)
        sample_sort(sample);
}

const struct rank_row *session_rank(const struct session *session, uint32_t rank)
{
    static const struct rank_row unknown;
    const struct rank_row *row = rows_find(&session->ranks, rank);
    return row ? row : &unknown;
}

bool session_is_of_script(const struct session *session)
{
    return strcmp(session_string(session, session->job.launcher), launcher_script.name) == 0;
}

uint32_t session_job_size(const struct session *session)
{
    const uint32_t seen = session->ranks.count ? array_last(&session->ranks)->rank + 1 : 0;
    return session->job.size > seen ? session->job.size : seen;
}

struct rankset session_all_ranks(const struct session *session)
{
    struct rankset all = {0};
    array_each (row, &session->ranks)
        rankset_add(&all, row->rank);
    return all;
}

static struct rankset ranks_on_hosts(const struct session *session, const string_list *hosts)
{
    enum { UNSEEN, LISTED, NOT_LISTED };
    struct map verdicts = {0};
    struct rankset ranks = {0};
    array_each (row, &session->ranks) {
        uint64_t *verdict = map_slot(&verdicts, row->host);
        if (*verdict == UNSEEN)
            *verdict =
                hostlist_contains(hosts, session_string(session, row->host)) ? LISTED : NOT_LISTED;
        if (*verdict == LISTED)
            rankset_add(&ranks, row->rank);
    }
    map_free(&verdicts);
    return ranks;
}

struct rankset sample_unread_ranks(const struct sample *sample)
{
    struct rankset unread = {0};
    array_each (process, &sample->processes)
        if (process->problem != PROBLEM_NONE)
            rankset_add(&unread, process->rank);
    return unread;
}

size_t session_format_hosts(struct buffer *out, const struct session *session,
                            const struct rankset *ranks)
{
    AUTO_RANKSET all = ranks ? (struct rankset){0} : session_all_ranks(session);
    struct map seen = {0};
    ARRAY(const char *) hosts = {0};
    string_id previous = 0;
    rankset_each (rank, ranks ? ranks : &all) {
        const string_id host = session_rank(session, rank)->host;
        if (host && host != previous && (*map_slot(&seen, host))++ == 0)
            array_push(&hosts, session_string(session, host));
        previous = host;
    }
    if (out)
        hostlist_format(out, hosts.items, hosts.count);
    const size_t count = hosts.count;
    array_free(&hosts);
    map_free(&seen);
    return count;
}

struct rankset session_filter_ranks(const struct session *session, const struct rankset *ranks,
                                    const string_list *hosts)
{
    AUTO_RANKSET present = hosts ? ranks_on_hosts(session, hosts) : session_all_ranks(session);
    return rankset_intersection(&present, ranks ? ranks : &present);
}

bool session_filter_ranks_by_text(const struct session *session, const char *ranks,
                                  const char *hosts, struct rankset *chosen, struct error *err)
{
    AUTO_RANKSET listed = {0};
    AUTO_STRING_LIST names = {0};
    const bool parsed = (!ranks || rankset_parse(&listed, ranks, err)) &&
                        (!hosts || hostlist_parse(&names, hosts, err));
    if (parsed)
        *chosen = session_filter_ranks(session, ranks ? &listed : NULL, hosts ? &names : NULL);
    return parsed;
}
