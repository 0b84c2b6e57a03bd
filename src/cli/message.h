/* What goes to standard error: messages, and progress on a terminal. And the exit status. */
#pragma once

#include "attach/live.h"
#include "base/array.h"
#include "base/error.h"

enum exit_status {
    EXIT_DONE = 0,
    EXIT_FAILED = 1,
    EXIT_USAGE = 2,
    EXIT_PARTIAL = 3, /* some ranks could not be sampled */
    EXIT_HANG = 4,
};

/* One line that starts "ranktree: ". Text from a job is made safe. */
void message(const char *format, ...) __attribute__((format(printf, 1, 2)));
void message_each(const string_list *lines);

/* Prints the error and returns the exit status that goes with it. */
int message_error(const struct error *err);

/* For live_sample: shows hosts answered of hosts asked once a sample proves slow. The context
 * is an int64_t that holds clock_ms() at its start. Call message_end_progress afterwards. */
live_progress_callback message_progress;
void message_end_progress(void);
