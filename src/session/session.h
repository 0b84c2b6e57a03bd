/* A job, its ranks and its samples, as plain data. Every view, export and verdict is a pure
 * function of a session. Any number of threads may read one that nobody is changing. */
#pragma once

#include "base/error.h"
#include "session/pools.h"
#include "session/sample.h"

/* No session holds a rank at or above this, so an array indexed by rank is affordable. */
enum { SESSION_MAX_RANKS = 1 << 24 };

enum session_origin { ORIGIN_LIVE, ORIGIN_SAVED, ORIGIN_DOT, ORIGIN_DUMP, ORIGIN_CORE };

struct job_info {
    uint32_t size; /* of the whole job, which may be more than was sampled; 0 if not known */
    string_id id;
    string_id name;
    string_id launcher;      /* "openmpi5", "hydra", "srun"... */
    string_id scheduler;     /* "slurm", "pbs", "lsf"; 0 outside a batch job */
    string_id via;           /* "local", "pmix", "slurm", "ssh" */
    string_id arguments;     /* that name this job on a command line, as "--job 81734.0" */
    string_id front_host;    /* where ranktree ran */
    string_id view;          /* the screen's state when it saved */
    uint32_t merged_samples; /* how many of the last samples were taken to be merged */
};

struct rank_row {
    uint32_t rank;
    string_id host;
    uint32_t pid;
    string_id command;
    string_id folder; /* its working directory */
};

/* Something that the user should know about how the data was had. */
struct note_row {
    string_id text;
};

/* A run of source lines, kept by a saved session. */
struct source_row {
    string_id file;
    uint32_t first_line;
    string_id text; /* the lines, joined by newlines */
    bool newer_than_binary;
};

struct session {
    enum session_origin origin; /* set by whoever opened it; never saved */
    struct job_info job;
    ARRAY(struct rank_row) ranks; /* one for each rank, sorted, perhaps with gaps */
    ARRAY(struct note_row) notes;
    ARRAY(struct source_row) sources;
    ARRAY(struct sample) samples; /* oldest first */
    struct intern pools[POOL_COUNT];
    size_t compacted_size; /* of the pools, when session_bound last dropped unused entries */
};

extern const struct schema job_schema, rank_schema, note_schema, source_schema;
extern const struct table_kind session_tables[];
extern const size_t session_table_count;

struct session *session_create(void);
void session_destroy(struct session *session); /* accepts NULL */

#define AUTO_SESSION __attribute__((cleanup(session_destroy_pointee))) struct session
static inline void session_destroy_pointee(struct session **session)
{
    session_destroy(*session);
}

/* A new empty sample with the next number. Pointers to older samples become invalid. */
struct sample *session_add_sample(struct session *session);

/* NULL if there is no sample. */
struct sample *session_last_sample(const struct session *session);
/* The latest that has any of these contents; NULL if none has. */
const struct sample *session_last_sample_with(const struct session *session, uint32_t contents);

/* Adds a note, unless the session has it already. */
void session_add_note(struct session *session, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Call after adding rows out of rank order. Of two rank rows for one rank, the later wins. */
void session_sort(struct session *session);
void session_sort_ranks(struct session *session); /* the rank table alone */

/* Never NULL: a rank that is not in the table gives a row with no host, pid or command. */
const struct rank_row *session_rank(const struct session *session, uint32_t rank);

/* The job's size if it is known, else one more than the highest rank. */
uint32_t session_job_size(const struct session *session);

/* Whether its ranks are only the processes of a batch job that has no MPI ranks. */
bool session_is_of_script(const struct session *session);

/* The caller frees these sets. */
struct rankset session_all_ranks(const struct session *session);
struct rankset sample_unread_ranks(const struct sample *sample);

/* Appends the hosts of some ranks (NULL: of all) as "node[01-04]", unless `out` is NULL.
 * Returns how many hosts they are. */
size_t session_format_hosts(struct buffer *out, const struct session *session,
                            const struct rankset *ranks);

/* The session's ranks that are among `ranks` and on one of `hosts`; NULL allows any.
 * The caller frees the set. */
struct rankset session_filter_ranks(const struct session *session, const struct rankset *ranks,
                                    const string_list *hosts);

/* The same from "0-3,7" and "node[01-04]". Fails with ERROR_USAGE, and then leaves `chosen`. */
bool session_filter_ranks_by_text(const struct session *session, const char *ranks,
                                  const char *hosts, struct rankset *chosen, struct error *err);
