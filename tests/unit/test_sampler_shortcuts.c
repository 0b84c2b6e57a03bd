/* Taking stacks without /proc/PID/maps, on a kernel that answers no query. */
#include "support/subject.h"

#include "base/file.h"
#include "base/text.h"
#include "sampler/capture/capture.h"
#include "sampler/process/state.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

SUBJECT void become_sleep(struct board *board)
{
    board->ready = 1;
    execlp("sleep", "sleep", "600", (char *)NULL);
}

/* Each has its files at other addresses. */
static pid_t start_sleeper(void)
{
    struct subject subject = subject_start(become_sleep);
    struct proc_stat stat;
    while (proc_stat_read(subject.pid, 0, &stat) && !text_equal(stat.name, "sleep"))
        usleep(1000);
    subject_await_state(subject, 'S');
    return subject.pid;
}

static struct process *capture(struct host_cache *host, pid_t pid)
{
    struct process *process = process_create(host, 0, pid);
    capture_round(&process, 1, &(struct capture_options){.no_stop = true, .begins_sample = true});
    return process;
}

static void a_sibling_gets_the_same_frames_without_its_maps(void **state)
{
    (void)state;
    const pid_t first_pid = start_sleeper(), pid = start_sleeper();
    struct host_cache host = {.lacks_map_query = true}, other_host = {.lacks_map_query = true};
    struct process *first = capture(&host, first_pid);
    struct process *sibling = capture(&host, pid);
    struct process *alone = capture(&other_host, pid);
    assert_true(first->mappings.is_whole && alone->mappings.is_whole);
    assert_false(sibling->mappings.is_whole);

    const struct snapshot *found = process_thread(sibling, 0), *right = process_thread(alone, 0);
    assert_true(right->frame_count > 2);
    assert_int_equal(found->frame_count, right->frame_count);
    assert_int_equal(found->stack_end, right->stack_end);
    for (size_t i = 0; i < right->frame_count; i++) {
        assert_int_equal(found->frames[i].pc, right->frames[i].pc);
        assert_int_equal(found->frames[i].module->bias, right->frames[i].module->bias);
        assert_string_equal(found->frames[i].module->path, right->frames[i].module->path);
    }

    /* An address that only ends like a known one. */
    assert_null(shortcuts_find_code(sibling, right->frames[0].lookup_pc + (UINT64_C(1) << 32)));
    process_destroy(first);
    process_destroy(sibling);
    process_destroy(alone);
    host_cache_free(&host);
    host_cache_free(&other_host);
}

static bool passes_for_anonymous(const volatile char *address, size_t size)
{
    struct host_cache host = {.lacks_map_query = true};
    struct process *process = process_create(&host, 0, getpid());
    const bool passes = shortcuts_is_anonymous(process, (uintptr_t)address, size);
    process_destroy(process);
    host_cache_free(&host);
    return passes;
}

/* A driver's memory is a file's to the kernel, so files stand in for devices. */
static void only_resident_private_memory_passes_for_anonymous(void **state)
{
    (void)state;
    const size_t page = (size_t)getpagesize();
    const int both = PROT_READ | PROT_WRITE;
    AUTO_CLOSE int file = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    char *pages = mmap(NULL, 5 * page, both, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    volatile char *own = pages, *of_file = own + 2 * page, *shared = own + 3 * page;
    assert_ptr_equal(mmap(pages + 2 * page, page, PROT_READ, MAP_PRIVATE | MAP_FIXED, file, 0),
                     pages + 2 * page);
    assert_ptr_equal(
        mmap(pages + 3 * page, page, both, MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED, -1, 0),
        pages + 3 * page);
    own[0] = own[page] = *shared = *of_file;

    assert_true(passes_for_anonymous(own, 2 * page));
    assert_false(passes_for_anonymous(own, 2 * page + 1));
    assert_false(passes_for_anonymous(of_file, 1));
    assert_false(passes_for_anonymous(shared, 1));
    assert_false(passes_for_anonymous(own + 4 * page, 1)); /* never touched */
    assert_false(passes_for_anonymous(own, SIZE_MAX));
    munmap(pages, 5 * page);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SUBJECT_TEST(a_sibling_gets_the_same_frames_without_its_maps),
        cmocka_unit_test(only_resident_private_memory_passes_for_anonymous),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
