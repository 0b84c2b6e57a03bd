/* The collector of what a sleeper waits for: a file, a pipe, a socket, a lock, a thread or time. */
#include "collectors/collectors.h"
#include "collectors/network/tcp.h"
#include "collectors/waits/locks.h"
#include "sampler/collector.h"
#include "sampler/unwind/unwind.h"
#include "symbols/name.h"
#include "symbols/object.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <time.h>

enum { MOST_WORDS = 10 };

/* Splits the line that has `inode` as its word number `column`; returns how many words it has. */
static size_t find_line(char *table, size_t column, uint64_t inode, char *words[MOST_WORDS])
{
    for (char *rest = table; rest;) {
        char *position;
        size_t count = 0;
        for (char *word = strtok_r(strsep(&rest, "\n"), " ", &position); word && count < MOST_WORDS;
             word = strtok_r(NULL, " ", &position))
            words[count++] = word;
        if (count > column && strtoull(words[column], NULL, 10) == inode)
            return count;
    }
    return 0;
}

/* Returns the port. */
static unsigned parse_address(const char *word, char text[INET6_ADDRSTRLEN])
{
    const struct in6_addr address = address_parse(word);
    address_text(&address, text);
    const char *port = strchr(word, ':');
    return port ? (unsigned)strtoul(port + 1, NULL, 16) : 0;
}

static bool describe_internet(const struct process *process, const char *table_name, uint64_t inode,
                              struct buffer *out)
{
    enum { LOCAL = 1, REMOTE = 2, INODE = 9 };
    AUTO_FREE char *table = proc_read_all(process_reader(process), 0, table_name, NULL);
    char *words[MOST_WORDS];
    if (!find_line(table, INODE, inode, words))
        return false;
    const char *protocol = strstr(table_name, "tcp") ? "TCP" : "UDP";
    char address[INET6_ADDRSTRLEN];
    unsigned port = parse_address(words[REMOTE], address);
    if (!port)
        buffer_printf(out, "%s socket on port %u", protocol, parse_address(words[LOCAL], address));
    else if (strchr(address, ':'))
        buffer_printf(out, "%s socket to [%s]:%u", protocol, address, port);
    else
        buffer_printf(out, "%s socket to %s:%u", protocol, address, port);
    return true;
}

/* Names the other end, from the tables under /proc/PID/net. False if it is not listed. */
static bool describe_socket(const struct process *process, uint64_t inode, struct buffer *out)
{
    enum { INODE = 6, PATH = 7 };
    AUTO_FREE char *table = proc_read_all(process_reader(process), 0, "net/unix", NULL);
    char *words[MOST_WORDS];
    size_t count = find_line(table, INODE, inode, words);
    if (count) {
        buffer_printf(out, "Unix socket%s%s", count > PATH ? " " : "",
                      count > PATH ? words[PATH] : "");
        return true;
    }
    static const char *const tables[] = {"net/tcp", "net/tcp6", "net/udp", "net/udp6"};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        if (describe_internet(process, tables[i], inode, out))
            return true;
    return false;
}

static void describe_descriptor(const struct process *process, int descriptor, bool name_sockets,
                                struct buffer *out)
{
    char target[PATH_MAX];
    if (!process_is_live(process) ||
        !proc_read_descriptor(process_reader(process), 0, descriptor, target, sizeof target))
        buffer_printf(out, "descriptor %d", descriptor);
    else if (!name_sockets || !proc_socket_inode(target) ||
             !describe_socket(process, proc_socket_inode(target), out))
        buffer_puts(out, target);
    if (descriptor == 0)
        buffer_puts(out, " (standard input)");
}

/* The descriptor that it waits on, or -1 if there is none or there are several. */
static int awaited_descriptor(const struct snapshot *snapshot, const struct syscall_facts *facts)
{
    const uint64_t *arguments = snapshot->syscall_arguments;
    struct pollfd entry;
    if (facts->descriptor)
        return (int)arguments[facts->descriptor - 1];
    if (facts->descriptor_set == SET_POLL && arguments[1] == 1 &&
        snapshot_read(snapshot, arguments[0], &entry, sizeof entry))
        return entry.fd;
    return -1;
}

/* "child process 7 (sh -c sleep 9)": the name alone would be "sh" for every call of system(). */
static void describe_child(pid_t pid, const char *name, struct buffer *out)
{
    char command[72];
    ssize_t length = proc_read_command(pid, 0, command, sizeof command);
    buffer_printf(out, "child process %d (%s%s)", pid, length > 0 ? command : name,
                  length + 1 == sizeof command ? "..." : "");
}

/* In /proc/locks, the requests that a lock blocks follow it, each marked with an arrow. */
static pid_t file_lock_holder(pid_t waiter)
{
    AUTO_FREE char *table = proc_read_all(waiter, 0, "../locks", NULL);
    long holder = 0;
    for (char *rest = table; rest;) {
        const char *line = strsep(&rest, "\n");
        const char *mode =
            strstr(line, " WRITE ") ? strstr(line, " WRITE ") : strstr(line, " READ ");
        long pid = mode ? strtol(strchr(mode + 1, ' '), NULL, 10) : 0;
        if (!strstr(line, "->"))
            holder = pid;
        else if (pid == waiter)
            return holder > 0 ? (pid_t)holder : 0;
    }
    return 0;
}

static void describe_object(const struct snapshot *snapshot, const struct syscall_facts *facts,
                            bool name_sockets, struct buffer *out)
{
    const uint64_t *arguments = snapshot->syscall_arguments;
    int descriptor = awaited_descriptor(snapshot, facts);
    char path[PATH_MAX];
    struct proc_stat child;
    if (descriptor >= 0)
        describe_descriptor(snapshot->process, descriptor, name_sockets, out);
    else if (facts->path &&
             process_read_string(snapshot->process, arguments[facts->path - 1], path, sizeof path))
        buffer_puts(out, path);
    else if (snapshot->syscall == SYS_wait4 && process_is_live(snapshot->process) &&
             (pid_t)arguments[0] > 0 && proc_stat_read((pid_t)arguments[0], 0, &child) &&
             child.parent == process_pid(snapshot->process))
        describe_child((pid_t)arguments[0], child.name, out);
}

static bool has_absolute_timeout(long syscall, uint64_t second_argument)
{
    return (syscall == SYS_clock_nanosleep && second_argument & TIMER_ABSTIME) ||
           (syscall == SYS_futex && ((int)second_argument & FUTEX_CMD_MASK) != FUTEX_WAIT) ||
           syscall == SYS_mq_timedreceive || syscall == SYS_mq_timedsend;
}

static void describe_timeout(const struct snapshot *snapshot, const struct syscall_facts *facts,
                             struct thread_row *row)
{
    uint64_t argument = facts->timeout ? snapshot->syscall_arguments[facts->timeout - 1] : 0;
    bool in_milliseconds = facts->timeout_form == TIMEOUT_MILLISECONDS;
    if (in_milliseconds ? (int)argument < 0 : !argument)
        return;
    row->flags |= THREAD_TIMED_WAIT;
    uint64_t parts[2];
    if (in_milliseconds) {
        row->timeout_ms = (uint32_t)argument;
    } else if (!has_absolute_timeout(snapshot->syscall, snapshot->syscall_arguments[1]) &&
               snapshot_read(snapshot, argument, parts, sizeof parts)) {
        uint64_t unit = facts->timeout_form == TIMEOUT_TIMEVAL ? 1000 : 1000000;
        row->timeout_ms = parts[0] >= UINT32_MAX / 1000 - 1
                              ? UINT32_MAX
                              : (uint32_t)(parts[0] * 1000 + (parts[1] + unit - 1) / unit);
    }
}

static void describe_lock(const struct snapshot *snapshot, const struct lock_wait *wait,
                          struct buffer *out)
{
    const struct loaded_module *module = process_module_at(snapshot->process, wait->address);
    if (!module)
        module = process_executable(snapshot->process);
    const char *symbol = NULL;
    if (module && module->object)
        symbol = object_variable_at(module->object, wait->address - module->bias,
                                    sizeof(pthread_mutex_t));
    AUTO_FREE char *name = symbol ? name_from_symbol(symbol) : NULL;
    if (name)
        buffer_puts(out, name);
    else
        buffer_printf(out, "%#" PRIx64, wait->address);
}

static void describe_wait(struct collection *collection, const struct snapshot *snapshot,
                          const stack_id *stacks, struct thread_row *row)
{
    (void)stacks;
    struct session *session = collection->session;
    char channel[128];
    if (snapshot->state == 'D' && process_is_live(snapshot->process) &&
        proc_read(process_pid(snapshot->process), snapshot->tid, "wchan", channel, sizeof channel) >
            1)
        row->wait_channel = session_add_string(session, channel);
    if (snapshot->syscall == NO_SYSCALL)
        return;
    const struct syscall_facts *facts = syscall_facts(snapshot->syscall);
    row->syscall = facts->name ? session_add_string(session, facts->name)
                               : session_add_stringf(session, "syscall %ld", snapshot->syscall);
    /* The C library's pause() is this on processors that lack the call. */
    if (snapshot->syscall == SYS_ppoll && !snapshot->syscall_arguments[1] &&
        !snapshot->syscall_arguments[2])
        row->syscall = session_add_string(session, "pause");
    describe_timeout(snapshot, facts, row);

    AUTO_BUFFER object = {0};
    struct lock_wait wait = lock_wait_of(snapshot);
    row->wait_kind = (uint8_t)wait.kind;
    row->waits_for_tid = (uint32_t)wait.owner;
    /* Naming a socket is slow, so it is left to observations of the application's own waits. */
    bool name_sockets = collection->request->observe_ms && !thread_position(snapshot).in_runtime;
    if (wait.kind == THREAD_WAIT_MUTEX || wait.kind == THREAD_WAIT_RWLOCK)
        describe_lock(snapshot, &wait, &object);
    else if (!(row->flags & THREAD_MPI_HELPER))
        describe_object(snapshot, facts, name_sockets, &object);
    row->waits_on = session_add_string(session, buffer_text(&object));
    if ((snapshot->syscall == SYS_flock || snapshot->syscall == SYS_fcntl) &&
        process_is_live(snapshot->process))
        row->file_lock_holder = (uint32_t)file_lock_holder(process_pid(snapshot->process));
}

const struct collector waits_collector = {.describe_thread = describe_wait};
