#include "sampler/process/procfs.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

enum { SPARE_DESCRIPTORS = 256, MOST_KEPT_DESCRIPTORS = 4096 - SPARE_DESCRIPTORS };

/* Like the limit that it derives from, this belongs to the whole program. */
static int keep_below;

void proc_path(char path[PROC_PATH_SIZE], pid_t pid, pid_t tid, const char *name)
{
    if (tid)
        snprintf(path, PROC_PATH_SIZE, "/proc/%d/task/%d/%s", pid, tid, name);
    else
        snprintf(path, PROC_PATH_SIZE, "/proc/%d/%s", pid, name);
}

int proc_open(pid_t pid, pid_t tid, const char *name, int flags)
{
    char path[PROC_PATH_SIZE];
    proc_path(path, pid, tid, name);
    return open(path, flags | O_RDONLY | O_CLOEXEC);
}

ssize_t proc_reread(int *fd, pid_t pid, pid_t tid, const char *name, char *text, size_t size)
{
    text[0] = '\0';
    if (*fd < 0 && (*fd = proc_open(pid, tid, name, 0)) < 0)
        return -1;
    ssize_t length = pread(*fd, text, size - 1, 0);
    if (length >= 0)
        text[length] = '\0';
    if (length < 0 || !proc_may_keep(*fd))
        file_close(fd);
    return length;
}

ssize_t proc_read(pid_t pid, pid_t tid, const char *name, char *text, size_t size)
{
    AUTO_CLOSE int fd = -1;
    return proc_reread(&fd, pid, tid, name, text, size);
}

char *proc_read_all(pid_t pid, pid_t tid, const char *name, size_t *size)
{
    AUTO_CLOSE int fd = proc_open(pid, tid, name, 0);
    AUTO_BUFFER text = {0};
    if (fd < 0 || !file_read_fd(fd, SIZE_MAX, &text, NULL))
        return NULL;
    if (size)
        *size = text.length;
    return buffer_take(&text);
}

bool proc_read_link(pid_t pid, pid_t tid, const char *name, char *target, size_t size)
{
    char path[PROC_PATH_SIZE];
    proc_path(path, pid, tid, name);
    ssize_t length = readlink(path, target, size - 1);
    target[length < 0 ? 0 : length] = '\0';
    return length >= 0;
}

bool proc_read_descriptor(pid_t pid, pid_t tid, int descriptor, char *target, size_t size)
{
    char name[32];
    snprintf(name, sizeof name, "fd/%d", descriptor);
    return proc_read_link(pid, tid, name, target, size);
}

uint64_t proc_socket_inode(const char *target)
{
    static const char prefix[] = "socket:[";
    return text_starts_with(target, prefix) ? strtoull(target + strlen(prefix), NULL, 10) : 0;
}

ssize_t proc_read_command(pid_t pid, pid_t tid, char *text, size_t size)
{
    ssize_t length = proc_read(pid, tid, "cmdline", text, size);
    for (ssize_t i = 0; i < length - 1; i++)
        if (text[i] == '\0')
            text[i] = ' ';
    return length;
}

bool proc_numbers(pid_t pid, const char *name, id_array *numbers)
{
    char path[PROC_PATH_SIZE];
    proc_path(path, pid, 0, name);
    DIR *folder = opendir(path);
    if (!folder)
        return false;
    uint64_t number;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (text_to_number(entry->d_name, INT32_MAX, &number))
            array_push(numbers, (uint32_t)number);
    closedir(folder);
    return true;
}

bool proc_read_pages(int pagemap, uint64_t first_page, uint64_t *entries, size_t count)
{
    size_t size = count * sizeof *entries;
    return pread(pagemap, entries, size, (off_t)(first_page * sizeof *entries)) == (ssize_t)size;
}

bool proc_lacked_resources(void)
{
    return errno == EMFILE || errno == ENFILE || errno == ENOMEM;
}

void proc_reserve_descriptors(void)
{
    const size_t wanted = MOST_KEPT_DESCRIPTORS + SPARE_DESCRIPTORS;
    const size_t limit = file_raise_limit(wanted);
    keep_below = (int)MIN(limit, wanted) - SPARE_DESCRIPTORS;
    if (keep_below <= 0)
        return;
    /* Each doubling of a threaded program's descriptor table waits milliseconds for RCU. */
    int probe = open("/proc", O_PATH | O_CLOEXEC);
    int top = fcntl(probe, F_DUPFD_CLOEXEC, keep_below);
    file_close(&top);
    file_close(&probe);
}

bool proc_may_keep(int fd)
{
    return fd < keep_below;
}

enum { STAT_FIRST_NUMBER = 4, STAT_LAST_NEEDED = 24, STAT_FIELDS = 52 };
enum { FORKED_WITHOUT_EXEC = 0x40 }; /* the kernel's PF_FORKNOEXEC */

/* Fills fields[4...], numbered as in proc(5), and returns the number of the last. */
static int stat_numbers(const char *text, uint64_t fields[STAT_FIELDS + 1])
{
    int field = STAT_FIRST_NUMBER - 1;
    while (*text == ' ' && field < STAT_FIELDS) {
        text += text[1] == '-' ? 2 : 1;
        uint64_t value = 0;
        for (; *text >= '0' && *text <= '9'; text++)
            value = value * 10 + (uint64_t)(*text - '0');
        fields[++field] = value;
    }
    return field;
}

bool proc_stat_parse(const char *text, struct proc_stat *stat)
{
    /* The name is the process's own choice, and may hold blanks and parentheses. */
    const char *name = strchr(text, '(');
    const char *name_end = strrchr(text, ')');
    uint64_t fields[STAT_FIELDS + 1] = {0};
    if (!name || !name_end || name_end < name || name_end[1] != ' ' || !name_end[2] ||
        stat_numbers(name_end + 3, fields) < STAT_LAST_NEEDED)
        return false;
    *stat = (struct proc_stat){
        .state = name_end[2],
        .forked = fields[9] & FORKED_WITHOUT_EXEC,
        .parent = (pid_t)fields[4],
        .faults = fields[10] + fields[12],
        .reaped_faults = fields[11] + fields[13],
        .user_ticks = fields[14],
        .system_ticks = fields[15],
        .reaped_ticks = fields[16] + fields[17],
        .threads = (uint32_t)fields[20],
        .start_ticks = fields[22],
        .virtual_bytes = fields[23],
        .resident_bytes = fields[24] * (uint64_t)getpagesize(),
        .code_start = fields[26],
        .stack_start = fields[28],
        .processor = (int)fields[39],
        .exit_status = (int)fields[52],
    };
    size_t length = (size_t)(name_end - name - 1);
    memcpy(stat->name, name + 1, MIN(length, PROC_NAME_SIZE - 1));
    return true;
}

bool proc_stat_reread(int *fd, pid_t pid, pid_t tid, struct proc_stat *stat)
{
    char text[1024];
    return proc_reread(fd, pid, tid, "stat", text, sizeof text) > 0 && proc_stat_parse(text, stat);
}

bool proc_stat_read(pid_t pid, pid_t tid, struct proc_stat *stat)
{
    AUTO_CLOSE int fd = -1;
    return proc_stat_reread(&fd, pid, tid, stat);
}

uint64_t proc_ticks_to_ns(uint64_t ticks)
{
    return ticks * (UINT64_C(1000000000) / (uint64_t)sysconf(_SC_CLK_TCK));
}

const char *proc_field(const char *text, const char *key)
{
    size_t length = strlen(key);
    for (const char *line = text; line; line = strchr(line, '\n')) {
        line += *line == '\n';
        if (strncmp(line, key, length) == 0 && line[length] == ':')
            return line + length + 1 + strspn(line + length + 1, " \t");
    }
    return NULL;
}

uint64_t proc_field_number(const char *text, const char *key)
{
    const char *value = proc_field(text, key);
    return value ? strtoull(value, NULL, 10) : 0;
}

bool proc_read_schedule(pid_t pid, pid_t tid, struct proc_usage *usage)
{
    char text[96];
    if (proc_read(pid, tid, "schedstat", text, sizeof text) <= 0)
        return false;
    char *rest;
    usage->cpu_ns = strtoull(text, &rest, 10);
    usage->queued_ns = strtoull(rest, &rest, 10);
    usage->slices = strtoull(rest, NULL, 10);
    return usage->slices > 0;
}

bool proc_read_io(pid_t pid, pid_t tid, struct proc_usage *usage)
{
    char text[512];
    if (proc_read(pid, tid, "io", text, sizeof text) <= 0)
        return false;
    usage->bytes_read = proc_field_number(text, "rchar");
    usage->bytes_written = proc_field_number(text, "wchar");
    usage->io_calls = proc_field_number(text, "syscr") + proc_field_number(text, "syscw");
    usage->storage_read = proc_field_number(text, "read_bytes");
    usage->storage_written = proc_field_number(text, "write_bytes");
    return true;
}

struct proc_usage proc_read_usage(pid_t pid, pid_t tid)
{
    char status[PROC_STATUS_SIZE];
    proc_read(pid, tid, "status", status, sizeof status);
    struct proc_usage usage = {
        .sleeps = proc_field_number(status, "voluntary_ctxt_switches"),
        .preemptions = proc_field_number(status, "nonvoluntary_ctxt_switches"),
    };
    proc_read_schedule(pid, tid, &usage);
    proc_read_io(pid, tid, &usage);
    usage.time_ns = clock_ns();
    return usage;
}

int64_t proc_cpu_ns(pid_t pid)
{
    clockid_t clock;
    return clock_getcpuclockid(pid, &clock) == 0 ? clock_read_ns(clock) : 0;
}

pid_t proc_tracer(pid_t pid, pid_t tid)
{
    char status[PROC_STATUS_SIZE];
    proc_read(pid, tid, "status", status, sizeof status);
    return (pid_t)proc_field_number(status, "TracerPid");
}

uint64_t proc_namespace(pid_t pid, const char *kind)
{
    char name[32];
    char link[64];
    snprintf(name, sizeof name, "ns/%s", kind);
    const char *number = proc_read_link(pid, 0, name, link, sizeof link) ? strchr(link, '[') : NULL;
    return number ? strtoull(number + 1, NULL, 10) : 0;
}

pid_t proc_inner_id(pid_t pid, pid_t tid)
{
    char status[PROC_STATUS_SIZE];
    proc_read(pid, tid, "status", status, sizeof status);
    const char *at = proc_field(status, "NSpid");
    while (at && *at >= '0' && *at <= '9') {
        char *end;
        tid = (pid_t)strtol(at, &end, 10);
        at = end + strspn(end, " \t");
    }
    return tid;
}
