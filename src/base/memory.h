/* Allocation that never returns NULL. Free the results with free(). */
#pragma once

#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* Frees a local pointer when it leaves scope. */
#define AUTO_FREE __attribute__((cleanup(memory_free_pointee)))
static inline void memory_free_pointee(void *pointer)
{
    void *pointee;
    memcpy(&pointee, pointer, sizeof pointee);
    free(pointee);
}

/* The handler runs when memory is exhausted and must not return. Without one, we abort. */
void memory_on_exhaustion(void (*handler)(void));

void *xmalloc(size_t size) __attribute__((malloc, returns_nonnull));
void *xcalloc(size_t count, size_t size) __attribute__((malloc, returns_nonnull));
void *xreallocarray(void *old, size_t count, size_t size) __attribute__((returns_nonnull));
void *xmemdup(const void *bytes, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text) __attribute__((malloc, returns_nonnull));
char *xstrndup(const char *text, size_t length) __attribute__((malloc, returns_nonnull));
char *xasprintf(const char *format, ...)
    __attribute__((malloc, returns_nonnull, format(printf, 1, 2)));

#define SWAP(a, b)                                                                                 \
    do {                                                                                           \
        __typeof__(a) swapped_ = (a);                                                              \
        (a) = (b);                                                                                 \
        (b) = swapped_;                                                                            \
    } while (0)
