/* Puts an analysis into words. */
#pragma once

#include "diagnose/analysis/analysis.h"
#include "diagnose/words/phrases.h"

/* The fields of struct diagnosis with these names. The caller frees them. */
char *words_summary(const struct analysis *analysis);
char *words_next_command(const struct analysis *analysis);

/* What runs a command on a rank's host; NULL if the command is. The caller frees it. */
char *words_command_on_host(const struct session *session, uint32_t rank, const char *command);

/* A row for each group of ranks that do the same, suspects first. */
void words_add_rows(const struct analysis *analysis, finding_list *findings);
void words_add_explanations(const struct analysis *analysis, finding_list *findings);
void words_add_missing(const struct analysis *analysis, finding_list *findings);

/* For a session of a batch script: the headline's summary without its full stop, and all findings.
 */
void words_summarise_script(struct buffer *out, const struct analysis *analysis);
void words_add_script(const struct analysis *analysis, finding_list *findings);

/* Each appends whole sentences about one cause. The last two need a cause with a group. */
void words_explain_cycle(struct buffer *out, const struct analysis *analysis,
                         const struct cause *cause);
void words_explain_leaving(struct buffer *out, const struct analysis *analysis,
                           const struct cause *cause);
void words_explain_mismatch(struct buffer *out, const struct analysis *analysis,
                            const struct cause *cause);
void words_explain_motionless(struct buffer *out, const struct analysis *analysis,
                              const struct cause *cause);

/* For the headline of a mismatch: ", but the fault may be..." if its suspects may be victims. */
void words_append_other_blame(struct buffer *out, const struct analysis *analysis,
                              const struct cause *cause);

/* Exceptions, and a GIL that is not let go; what the children of suspects do. */
void words_add_python(const struct analysis *analysis, finding_list *findings);
void words_add_children(const struct analysis *analysis, finding_list *findings);
/* Whether all of these ranks have left by an exception. */
bool words_blame_exception(const struct analysis *analysis, const struct rankset *suspects);
/* "is handling KeyError", by the first of these ranks, which must have one. */
void words_append_exception(struct buffer *out, const struct analysis *analysis,
                            const struct rankset *ranks, bool with_message);

/* Clues to a skipped or extra collective: where the ranks came from, and how many they made. */
void words_add_call_sites(const struct analysis *analysis, finding_list *findings);
void words_add_call_counts(const struct analysis *analysis, finding_list *findings);

/* The counters in which the suspects differ from the other ranks. */
void words_add_differences(const struct analysis *analysis, finding_list *findings);

/* The headline's summary with CAUSE_NETWORK, without its full stop. */
void words_summarise_network(struct buffer *out, const struct analysis *analysis);
/* What the network shows or hides, whatever the cause. */
void words_add_network(const struct analysis *analysis, finding_list *findings);
/* With CAUSE_NETWORK or CAUSE_HOST: a command that checks the host, or NULL. The caller frees it.
 */
char *words_host_check(const struct analysis *analysis);

/* What like ranks do that wait for no rank, to follow their numbers: "sleeps in f (a.c:3)". */
void words_describe_others(struct buffer *out, const struct analysis *analysis,
                           const struct rankset *ranks);

/* Whether all of these ranks are in the same system call, on a file or the like of one name. */
bool words_blocked_alike(const struct analysis *analysis, const struct rankset *ranks);

/* What one thread or child was last seen to do: "is blocked reading a pipe". */
void words_describe_thread(struct buffer *out, const struct analysis *analysis,
                           const struct thread_row *thread);

/* "MPI_Bcast (solver.f90:88) with root 0 on MPI_COMM_WORLD"; the last words only if asked for. */
void words_append_call(struct buffer *out, const struct analysis *analysis, const struct wait *wait,
                       bool with_comm);

/* The first need of these ranks that something nearly matches, or NULL. */
const struct operation *words_find_near_miss(const struct analysis *analysis,
                                             const struct rankset *ranks,
                                             struct counterpart *other);

/* Adds a finding, which takes `text` over. */
static inline void words_add(finding_list *findings, enum finding_kind kind,
                             const struct rankset *ranks, char *text)
{
    array_push(findings, (struct finding){kind, rankset_copy(ranks), text});
}
