#include "attach/scan/proc.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { FILE_LIMIT = 1 << 30, CAREFUL_WAIT_MS = 300 };

bool proc_is_running(pid_t pid, uint64_t start_ticks)
{
    struct proc_stat facts;
    return proc_stat_read(pid, 0, &facts) && facts.state != 'Z' && facts.state != 'X' &&
           (!start_ticks || start_ticks == facts.start_ticks);
}

bool proc_signal(pid_t pid, uint64_t start_ticks, int signal)
{
    return pid > 0 && start_ticks && proc_is_running(pid, start_ticks) && kill(pid, signal) == 0;
}

bool proc_is_interactive(pid_t pid)
{
    char input[PROC_PATH_SIZE];
    if (!proc_read_descriptor(pid, 0, STDIN_FILENO, input, sizeof input) ||
        !text_starts_with(input, "/dev/pts/"))
        return false;
    AUTO_STRING_LIST words = proc_words(pid);
    for (size_t i = 1; i < words.count; i++)
        if (words.items[i][0] != '-')
            return false;
    return true;
}

bool proc_owner(pid_t pid, uid_t *owner)
{
    char path[PROC_PATH_SIZE];
    struct stat status;
    snprintf(path, sizeof path, "/proc/%d", pid);
    if (stat(path, &status) != 0)
        return false;
    *owner = status.st_uid;
    return true;
}

bool proc_load(pid_t pid, const char *name, struct buffer *out)
{
    buffer_truncate(out, 0);
    AUTO_CLOSE int fd = proc_open(pid, 0, name, O_RDONLY);
    return fd >= 0 && file_read_fd(fd, FILE_LIMIT, out, NULL);
}

/* Shared by the reading thread and the one that waits for it; the last to let go frees it. */
struct careful_read {
    pid_t pid;
    const char *name;
    struct buffer bytes;
    bool succeeded;
    atomic_int holders;
};

static void careful_release(struct careful_read *reading)
{
    if (atomic_fetch_sub(&reading->holders, 1) == 1) {
        buffer_free(&reading->bytes);
        free(reading);
    }
}

static void *careful_main(void *argument)
{
    struct careful_read *reading = argument;
    reading->succeeded = proc_load(reading->pid, reading->name, &reading->bytes);
    careful_release(reading);
    return NULL;
}

bool proc_load_in_state(pid_t pid, char state, const char *name, struct buffer *out)
{
    if (state != 'D')
        return proc_load(pid, name, out);
    struct careful_read *reading = xmalloc(sizeof *reading);
    *reading = (struct careful_read){.pid = pid, .name = name, .holders = 2};
    pthread_t thread;
    if (pthread_create(&thread, NULL, careful_main, reading) != 0) {
        free(reading);
        return false;
    }
    const int64_t until_ms = clock_wall_ms() + CAREFUL_WAIT_MS;
    const struct timespec until = {until_ms / 1000, until_ms % 1000 * 1000000};
    bool joined = pthread_timedjoin_np(thread, NULL, &until) == 0;
    bool succeeded = joined && reading->succeeded;
    buffer_truncate(out, 0);
    if (succeeded)
        buffer_append(out, reading->bytes.data, reading->bytes.length);
    if (!joined)
        pthread_detach(thread);
    careful_release(reading);
    return succeeded;
}

static void drop_deleted_mark(char *path)
{
    static const char mark[] = " (deleted)";
    if (text_ends_with(path, mark))
        path[strlen(path) - strlen(mark)] = '\0';
}

bool proc_program(pid_t pid, char *name, size_t size)
{
    char path[PATH_MAX];
    if (!proc_read_link(pid, 0, "exe", path, sizeof path))
        return false;
    drop_deleted_mark(path);
    snprintf(name, size, "%s", text_basename(path));
    return true;
}

string_list proc_words(pid_t pid)
{
    string_list words = {0};
    AUTO_BUFFER line = {0};
    proc_load(pid, "cmdline", &line);
    for (size_t at = 0; at < line.length;) {
        size_t length = strcspn(line.data + at, " \t\n\"'");
        if (length > 0)
            array_push(&words, xstrndup(line.data + at, length));
        at += length + 1;
    }
    return words;
}

char *proc_find_mapping(pid_t pid, bool (*test)(const char *path), uint64_t *start)
{
    AUTO_BUFFER maps = {0};
    struct proc_stat facts;
    if (!proc_stat_read(pid, 0, &facts) || !proc_load_in_state(pid, facts.state, "maps", &maps))
        return NULL;
    char *rest = maps.data;
    for (char *line; (line = strsep(&rest, "\n"));) {
        char *path = strchr(line, '/');
        if (!path)
            continue;
        drop_deleted_mark(path);
        if (!test || test(path)) {
            *start = strtoull(line, NULL, 16);
            return xstrdup(path);
        }
    }
    return NULL;
}

bool proc_maps_file(pid_t pid, bool (*test)(const char *path))
{
    uint64_t start;
    AUTO_FREE char *path = proc_find_mapping(pid, test, &start);
    return path != NULL;
}

int64_t proc_age_seconds(uint64_t start_ticks)
{
    int64_t tick = sysconf(_SC_CLK_TCK);
    int64_t age = clock_read_ns(CLOCK_BOOTTIME) / (1000000000 / tick) - (int64_t)start_ticks;
    return age > 0 ? age / tick : 0;
}
