/*
 * The group that MPI_Win_wait waits for. No function gives it, but MPI_Win_test has to read it. So
 * of the pointers to groups in the pages that a test touches, it is the one without which it fails.
 */
#include "programs/mpi_reader/library.h"

enum { MAX_POINTERS = 64 };

struct exposure {
    const struct reader_lookup *lookup;
    uint64_t pointers[MAX_POINTERS], groups[MAX_POINTERS]; /* where each is, and its handle */
    size_t count;
    uint64_t wiped; /* the pointer to do without, or 0 */
};

static void test_window(void *argument)
{
    const struct exposure *exposure = argument;
    int32_t is_over = 0;
    if (exposure->wiped)
        AT(uint64_t, exposure->wiped) = 0;
    CALL(PMPI_Win_test, library_handle(exposure->lookup), ADDRESS(&is_over));
}

static void find_pointers(void *argument)
{
    struct exposure *exposure = argument;
    test_window(exposure);
    size_t touched = 0; /* to follow the pointers fetches more */
    while (memory_page(touched))
        touched++;
    for (size_t i = 0; i < touched; i++) {
        const uint64_t page = memory_page(i);
        for (uint64_t at = page; at < page + PAGE_BYTES; at += sizeof(uint64_t)) {
            const uint64_t group = library_group_at(AT(uint64_t, at));
            if (!group)
                continue;
            if (exposure->count == MAX_POINTERS)
                attempt_abandon();
            exposure->pointers[exposure->count] = at;
            exposure->groups[exposure->count++] = group;
        }
    }
}

void origins_look_up(struct reader_lookup *lookup)
{
    struct exposure exposure = {.lookup = lookup};
    struct reader_lookup found = {.subject = SUBJECT_GROUP, .result = READER_NONE};
    size_t needed = 0;
    memory_reset();
    if (!attempt(find_pointers, &exposure))
        return;
    for (size_t i = 0; i < exposure.count; i++) {
        memory_reset();
        exposure.wiped = exposure.pointers[i];
        if (!attempt(test_window, &exposure)) {
            found.handle = exposure.groups[i];
            needed++;
        }
    }
    memory_reset();
    if (needed == 1 && attempt(library_look_up, &found))
        lookup->result = found.result;
}
