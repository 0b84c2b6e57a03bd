#include "base/clock.h"

#include "base/memory.h"

#include <ctype.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <strings.h>
#include <time.h>

enum { SECOND = 1000, MINUTE = 60 * SECOND, HOUR = 60 * MINUTE, DAY = 24 * HOUR, MAX_DAYS = 366 };

int64_t clock_read_ns(clockid_t clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

int64_t clock_ns(void)
{
    return clock_read_ns(CLOCK_MONOTONIC);
}

int64_t clock_ms(void)
{
    return clock_ns() / 1000000;
}

int64_t clock_thread_ms(void)
{
    return clock_read_ns(CLOCK_THREAD_CPUTIME_ID) / 1000000;
}

int64_t clock_wall_ms(void)
{
    return clock_read_ns(CLOCK_REALTIME) / 1000000;
}

int clock_remaining_ms(int64_t deadline_ms)
{
    const int64_t left = deadline_ms - clock_ms();
    if (left < 0)
        return 0;
    return left > INT_MAX ? INT_MAX : (int)left;
}

/* strtod would take the locale's decimal comma, hex and "inf". */
static const char *parse_decimal(const char *at, double *value)
{
    bool any = false;
    for (*value = 0; isdigit((unsigned char)*at); any = true)
        *value = *value * 10 + (*at++ - '0');
    if (*at == '.') {
        double place = 1;
        for (at++; isdigit((unsigned char)*at); any = true)
            *value += (place /= 10) * (*at++ - '0');
    }
    return any ? at : NULL;
}

bool duration_parse(const char *text, int64_t *ms, struct error *err)
{
    static const struct {
        const char *name;
        int ms;
    } units[] = {{"", SECOND},  {"ms", 1},       {"s", SECOND}, {"sec", SECOND},
                 {"m", MINUTE}, {"min", MINUTE}, {"h", HOUR},   {"d", DAY}};
    double value = 0;
    const char *unit = parse_decimal(text, &value);
    for (size_t i = 0; unit && i < COUNT_OF(units); i++) {
        if (strcasecmp(unit + strspn(unit, " "), units[i].name) != 0)
            continue;
        if (value * units[i].ms > (double)MAX_DAYS * DAY)
            return error_set(err, ERROR_USAGE, "'%.40s' is over a year; give a shorter time", text);
        *ms = (int64_t)(value * units[i].ms + 0.5);
        return true;
    }
    return error_set(err, ERROR_USAGE,
                     "'%.40s' is not a time; write 500ms, 3s, 5m, 1h or a number of seconds", text);
}

void duration_format(struct buffer *out, int64_t ms)
{
    if (ms < SECOND)
        buffer_printf(out, "%" PRId64 " ms", ms);
    else if (ms < (int64_t)10 * SECOND)
        buffer_printf(out, "%" PRId64 ".%" PRId64 " s", ms / SECOND, ms % SECOND / 100);
    else if (ms < (int64_t)2 * MINUTE)
        buffer_printf(out, "%" PRId64 " s", ms / SECOND);
    else if (ms < HOUR)
        buffer_printf(out, "%" PRId64 " min", ms / MINUTE);
    else if (ms < DAY)
        buffer_printf(out, "%" PRId64 " h %" PRId64 " min", ms / HOUR, ms % HOUR / MINUTE);
    else
        buffer_printf(out, "%" PRId64 " d %" PRId64 " h", ms / DAY, ms % DAY / HOUR);
}
