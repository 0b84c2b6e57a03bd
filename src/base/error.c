#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Formats into a copy, because the arguments may point into the old message. */
static void compose(struct error *err, const char *format, va_list args, const char *tail)
{
    char message[sizeof err->message];
    vsnprintf(message, sizeof message, format, args);
    const size_t used = strlen(message);
    if (tail && snprintf(message + used, sizeof message - used, ": %s", tail) < 0)
        message[used] = '\0';
    memcpy(err->message, message, strlen(message) + 1);
}

bool error_set(struct error *err, enum error_code code, const char *format, ...)
{
    if (!err)
        return false;
    va_list args;
    va_start(args, format);
    compose(err, format, args, NULL);
    va_end(args);
    err->code = code;
    return false;
}

bool error_errno(struct error *err, const char *format, ...)
{
    if (!err)
        return false;
    const int number = errno;
    va_list args;
    va_start(args, format);
    compose(err, format, args, strerror(number));
    va_end(args);
    err->code = ERROR_FAILED;
    errno = number;
    return false;
}

bool error_prefix(struct error *err, const char *format, ...)
{
    if (!err)
        return false;
    va_list args;
    va_start(args, format);
    compose(err, format, args, err->message);
    va_end(args);
    return false;
}
