#include "watchdog/kill_proof.h"

#include "session/session.h"

enum { SPARED = -1 };

struct rankset kill_proof_suspects(const struct session *session, const struct diagnosis *diagnosis)
{
    struct rankset suspects = rankset_copy(&diagnosis->suspects);
    if (rankset_is_empty(&suspects))
        array_each (process, &session_last_sample(session)->processes)
            rankset_add(&suspects, process->rank);
    return suspects;
}

static void append_finding(struct buffer *why, const struct sample *sample,
                           enum proof_finding finding)
{
    static const char *const words[PROOF_FINDING_COUNT][2] = {
        [PROOF_BYTES_MOVED] = {"data has moved through the sockets, pipes or files of ", ""},
        [PROOF_BYTES_UNREAD] = {"the I/O counters or TCP sockets of ", " could not be read"},
        [PROOF_TRANSFER_UNCOUNTED] = {"a thread of ",
                                      " has woken, and may have moved data that nothing counts"},
        [PROOF_REGISTERS_CHANGED] = {"the registers or local variables of ", " have changed"},
        [PROOF_REGISTERS_UNREAD] = {"a thread of ",
                                    " has run, and not all of its registers could be compared"},
        [PROOF_RAN_IN_BETWEEN] = {"a thread of ", " has run between two looks"},
        [PROOF_MEMORY_CHANGED] = {"the memory of ", " has changed"},
        [PROOF_MEMORY_UNREAD] = {"some memory of ", " could not be read"},
        [PROOF_DEVICE_UNREAD] = {"the code of ",
                                 " may be polling a device's memory, which is never read"},
        [PROOF_THREAD_RAN] = {"a second thread of ", " has run, and may yet let the job go on"},
        [PROOF_CHILD_RAN] = {"a child process of ", " has run"},
    };
    AUTO_RANKSET ranks = {0};
    array_each (row, &sample->proofs)
        if (row->finding == finding)
            rankset_add(&ranks, row->rank);
    buffer_puts(why, words[finding][0]);
    diagnosis_append_ranks(why, &ranks);
    buffer_puts(why, words[finding][1]);
}

/* What the agents found. */
static int64_t unchanged_ms(const struct sample *sample, const struct rankset *suspects,
                            struct buffer *why)
{
    int64_t least = INT64_MAX;
    array_each (process, &sample->processes) {
        if (process->problem == PROBLEM_GONE)
            continue;
        const struct proof_row *row = rows_find(&sample->proofs, process->rank);
        if (process->problem != PROBLEM_NONE) {
            buffer_printf(why, "rank %u could not be sampled", process->rank);
            return SPARED;
        }
        if (row && row->finding != PROOF_HOLDS) {
            append_finding(why, sample, row->finding);
            return SPARED;
        }
        bool covers = row && (row->is_suspect || !rankset_contains(suspects, process->rank));
        int64_t length = covers ? (int64_t)row->unchanged_ms : 0;
        least = length < least ? length : least;
    }
    return least == INT64_MAX ? 0 : least;
}

int64_t kill_proof_ms(const struct session *session, const struct diagnosis *diagnosis,
                      struct buffer *why)
{
    if (!verdict_is_hang(diagnosis->verdict)) {
        buffer_puts(why, diagnosis->verdict == VERDICT_UNKNOWN ? "the evidence shows no hang"
                                                               : "some ranks are at work");
        return SPARED;
    }
    if (diagnosis->may_be_alive) {
        buffer_puts(why, diagnosis->may_be_alive);
        return SPARED;
    }
    AUTO_RANKSET suspects = kill_proof_suspects(session, diagnosis);
    return unchanged_ms(session_last_sample(session), &suspects, why);
}
