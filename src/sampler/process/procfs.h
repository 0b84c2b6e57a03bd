/* The small text files of /proc. On failure these functions leave the cause in errno. */
#pragma once

#include "base/array.h"

#include <stdbool.h>
#include <sys/types.h>

enum { PROC_PATH_SIZE = 96, PROC_NAME_SIZE = 16, PROC_STATUS_SIZE = 4096 };

/* /proc/PID/task/TID/NAME, or /proc/PID/NAME when `tid` is 0. */
void proc_path(char path[PROC_PATH_SIZE], pid_t pid, pid_t tid, const char *name);
int proc_open(pid_t pid, pid_t tid, const char *name, int flags);

/* What one read gives, terminated; its length, or -1. */
ssize_t proc_read(pid_t pid, pid_t tid, const char *name, char *text, size_t size);
/*
 * The same through `*fd`, which starts as -1 and stays open while descriptors are plentiful. That
 * halves the cost of later reads, and ties them to this very thread whoever takes its id later.
 */
ssize_t proc_reread(int *fd, pid_t pid, pid_t tid, const char *name, char *text, size_t size);
/* A file of any length, terminated, or NULL. The caller frees it. */
char *proc_read_all(pid_t pid, pid_t tid, const char *name, size_t *size);
bool proc_read_link(pid_t pid, pid_t tid, const char *name, char *target, size_t size);
/* The path behind a descriptor, or the kernel's words for it, such as "pipe:[7]". */
bool proc_read_descriptor(pid_t pid, pid_t tid, int descriptor, char *target, size_t size);
/* The inode in such a target as "socket:[7]"; 0 for any other. */
uint64_t proc_socket_inode(const char *target);
/* The command line with blanks between its words. As proc_read. */
ssize_t proc_read_command(pid_t pid, pid_t tid, char *text, size_t size);
/* Appends the entries of a folder, such as "task" or "fd", that are numbers. */
bool proc_numbers(pid_t pid, const char *name, id_array *numbers);

/* In an entry of /proc/PID/pagemap. */
#define PAGE_IS_PRESENT (UINT64_C(1) << 63)
#define PAGE_IS_SWAPPED (UINT64_C(1) << 62)
#define PAGE_IS_OF_FILE (UINT64_C(1) << 61)
#define PAGE_IS_EXCLUSIVE (UINT64_C(1) << 56)
/* All `count` entries of an open pagemap, or false. */
bool proc_read_pages(int pagemap, uint64_t first_page, uint64_t *entries, size_t count);

/* A number for its namespace of a kind, such as "net"; 0 if that cannot be read. */
uint64_t proc_namespace(pid_t pid, const char *kind);
/* The id that a thread has in its own pid namespace; `tid` if that cannot be read. */
pid_t proc_inner_id(pid_t pid, pid_t tid);
/* Whether errno blames our own want of descriptors or memory, and so says nothing of the target. */
bool proc_lacked_resources(void);
/* Makes room for the descriptors that may be kept, raising the soft limit if need be. */
void proc_reserve_descriptors(void);
/* Whether `fd` may stay open without crowding out the rest of the program. */
bool proc_may_keep(int fd);

struct proc_stat {
    char name[PROC_NAME_SIZE];
    char state;
    bool forked; /* it has not called exec since its fork */
    pid_t parent;
    uint64_t faults;
    uint64_t user_ticks;
    uint64_t system_ticks;
    uint64_t reaped_faults, reaped_ticks; /* of the children that it has waited for */
    uint32_t threads;
    uint64_t start_ticks;
    uint64_t virtual_bytes;
    uint64_t resident_bytes;
    uint64_t code_start;  /* 0 or 1 unless the reader may trace the process */
    uint64_t stack_start; /* likewise */
    int processor;
    int exit_status; /* as wait gives it */
};

bool proc_stat_parse(const char *text, struct proc_stat *stat);
bool proc_stat_read(pid_t pid, pid_t tid, struct proc_stat *stat);
/* Through `*fd`, as proc_reread. */
bool proc_stat_reread(int *fd, pid_t pid, pid_t tid, struct proc_stat *stat);
uint64_t proc_ticks_to_ns(uint64_t ticks);

/* The text after "KEY:" and blanks at the start of a line, or NULL. */
const char *proc_field(const char *text, const char *key);
/* The same as a decimal number; 0 when absent. */
uint64_t proc_field_number(const char *text, const char *key);

/* What the scheduler and the I/O accounting say of a thread; what the kernel lacks is 0. */
struct proc_usage {
    int64_t time_ns; /* when proc_read_usage read it */
    uint64_t cpu_ns;
    uint64_t queued_ns;   /* runnable, but waiting for a core */
    uint64_t slices;      /* times that it was given a core */
    uint64_t sleeps;      /* times that it gave a core up */
    uint64_t preemptions; /* and that it lost one */
    uint64_t bytes_read;  /* these two grow when a call returns */
    uint64_t bytes_written;
    uint64_t io_calls;
    uint64_t storage_read; /* and these while it runs, where a disk or a file server is involved */
    uint64_t storage_written;
};

/* A sum that changes with any I/O. */
static inline uint64_t proc_usage_bytes(const struct proc_usage *usage)
{
    return usage->bytes_read + usage->bytes_written + usage->storage_read + usage->storage_written;
}

/* Each fills its part, and proc_read_usage all. */
bool proc_read_schedule(pid_t pid, pid_t tid, struct proc_usage *usage);
bool proc_read_io(pid_t pid, pid_t tid, struct proc_usage *usage);
struct proc_usage proc_read_usage(pid_t pid, pid_t tid);
/* Of all the threads of a process; 0 if it has gone. */
int64_t proc_cpu_ns(pid_t pid);
/* The thread that traces this one, or 0. */
pid_t proc_tracer(pid_t pid, pid_t tid);
