/* Time in milliseconds: clocks, deadlines, and durations as users write them. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <stdint.h>
#include <time.h>

/* Monotonic. A deadline is clock_ms() plus a duration. */
int64_t clock_ms(void);
int64_t clock_ns(void);

/* The processor time that this thread has used. */
int64_t clock_thread_ms(void);

/* Any clock; 0 if it cannot be read, as that of a thread which has ended. */
int64_t clock_read_ns(clockid_t clock);

/* Since 1970. */
int64_t clock_wall_ms(void);

/* What is left until the deadline, never below 0: a timeout for poll(). */
int clock_remaining_ms(int64_t deadline_ms);

/* Reads 500ms, 3s, 1.5m, 1h, 2d or bare seconds. Fails with ERROR_USAGE. */
bool duration_parse(const char *text, int64_t *ms, struct error *err);

/* Appends "250 ms", "1.0 s", "42 s", "5 min", "3 h 20 min" or "2 d 4 h", rounded down. */
void duration_format(struct buffer *out, int64_t ms);
