#include "session/process_rows.h"

#include <signal.h>

static const struct column process_columns[] = {
    COLUMN_RANK(struct process_row, 1, rank),
    COLUMN_UP_TO(struct process_row, 2, problem, PROBLEM_COUNT - 1),
    COLUMN_UP_TO(struct process_row, 3, state, 'z'),
    COLUMN_NUMBER(struct process_row, 4, fatal_signal),
    COLUMN_NUMBER(struct process_row, 5, flags),
    COLUMN_STRING(struct process_row, 6, problem_text),
    COLUMN_NUMBER(struct process_row, 7, cpu_permille),
    COLUMN_NUMBER(struct process_row, 8, thread_count),
    COLUMN_NUMBER(struct process_row, 9, core),
    COLUMN_NUMBER(struct process_row, 10, resident_kb),
    COLUMN_NUMBER(struct process_row, 11, virtual_kb),
    COLUMN_NUMBER(struct process_row, 12, exit_code),
    COLUMN_NUMBER(struct process_row, 13, tracer),
    COLUMN_NUMBER(struct process_row, 14, load_centi),
};
const struct schema process_schema = SCHEMA("processes", struct process_row, process_columns);

static const struct column thread_columns[] = {
    COLUMN_RANK(struct thread_row, 1, rank),
    COLUMN_NUMBER(struct thread_row, 2, tid),
    COLUMN_ID(struct thread_row, 3, stack, POOL_STACK),
    COLUMN_NUMBER(struct thread_row, 4, flags),
    COLUMN_UP_TO(struct thread_row, 5, state, 'z'),
    COLUMN_STRING(struct thread_row, 6, name),
    COLUMN_STRING(struct thread_row, 7, syscall),
    COLUMN_STRING(struct thread_row, 8, waits_on),
    COLUMN_STRING(struct thread_row, 9, wait_channel),
    COLUMN_RANK(struct thread_row, 10, unnamed_ranks),
    COLUMN_UP_TO(struct thread_row, 11, wait_kind, THREAD_WAIT_COUNT - 1),
    COLUMN_NUMBER(struct thread_row, 12, waits_for_tid),
    COLUMN_NUMBER(struct thread_row, 13, timeout_ms),
    COLUMN_NUMBER(struct thread_row, 14, file_lock_holder),
    COLUMN_STRING(struct thread_row, 15, exception),
    COLUMN_ID(struct thread_row, 16, raised_at, POOL_STACK),
};
const struct schema thread_schema = SCHEMA("threads", struct thread_row, thread_columns);
const struct schema child_schema = SCHEMA("children", struct thread_row, thread_columns);

static const struct column activity_columns[] = {
    COLUMN_RANK(struct activity_row, 1, rank),
    COLUMN_NUMBER(struct activity_row, 2, tid),
    COLUMN_NUMBER(struct activity_row, 3, flags),
    COLUMN_NUMBER(struct activity_row, 4, cpu_us),
    COLUMN_UP_TO(struct activity_row, 5, life, LIFE_COUNT - 1),
    COLUMN_NUMBER(struct activity_row, 6, snapshots),
    COLUMN_NUMBER(struct activity_row, 7, in_mpi),
    COLUMN_NUMBER(struct activity_row, 8, running_outside_mpi),
    COLUMN_NUMBER(struct activity_row, 9, asleep),
    COLUMN_NUMBER(struct activity_row, 10, queued_us),
    COLUMN_NUMBER(struct activity_row, 11, wakeups),
    COLUMN_NUMBER(struct activity_row, 12, page_faults),
    COLUMN_NUMBER(struct activity_row, 13, bytes_read),
    COLUMN_NUMBER(struct activity_row, 14, bytes_written),
    COLUMN_NUMBER(struct activity_row, 15, fingerprint),
    COLUMN_UP_TO(struct activity_row, 16, began_ms, (uint64_t)1 << 48),
    COLUMN_NUMBER(struct activity_row, 17, window_ms),
    COLUMN_STRING(struct activity_row, 18, child),
    COLUMN_STRING(struct activity_row, 19, file),
    COLUMN_BOOL(struct activity_row, 20, file_written),
    COLUMN_NUMBER(struct activity_row, 21, file_bytes),
    COLUMN_NUMBER(struct activity_row, 22, copying),
};
const struct schema activity_schema = SCHEMA("activity", struct activity_row, activity_columns);

static const struct column proof_columns[] = {
    COLUMN_RANK(struct proof_row, 1, rank),
    COLUMN_UP_TO(struct proof_row, 2, finding, PROOF_FINDING_COUNT - 1),
    COLUMN_BOOL(struct proof_row, 3, is_suspect),
    COLUMN_UP_TO(struct proof_row, 4, unchanged_ms, (uint64_t)1 << 48),
};
const struct schema proof_schema = SCHEMA("proofs", struct proof_row, proof_columns);

bool signal_is_fault(int signal)
{
    return signal == SIGSEGV || signal == SIGBUS || signal == SIGFPE || signal == SIGILL;
}
