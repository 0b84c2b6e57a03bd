/* What a sample holds about processes and threads. */
#pragma once

#include "session/schema.h"

/* Why a rank has no stack. The numbers are saved: add at the end. */
enum rank_problem {
    PROBLEM_NONE,
    PROBLEM_OTHER,
    PROBLEM_GONE,        /* it has ended */
    PROBLEM_DENIED,      /* another user's, not dumpable, or Yama */
    PROBLEM_SILENT,      /* its host did not answer */
    PROBLEM_NOT_STARTED, /* or not found on any host */
    PROBLEM_NOT_STOPPED, /* it runs, and the request forbade stopping it */
    PROBLEM_IN_KERNEL,   /* it may be in a system call that a stop would cut short */
    PROBLEM_NEEDS_RUN,   /* Yama denies it unless `ranktree run` has started the job */
    PROBLEM_COUNT,
};

enum process_flags {
    PROCESS_PAUSED = 1 << 0,      /* by ranktree */
    PROCESS_HAS_FIGURES = 1 << 1, /* the figures below were read */
    PROCESS_FROZEN = 1 << 2,      /* by its cgroup, as a scheduler suspends a job; if observed */
    PROCESS_EXITED = 1 << 3,      /* a zombie: exit_code or fatal_signal says how it ended */
    PROCESS_PYTHON = 1 << 4,
    PROCESS_PYTHON_EXITING = 1 << 5, /* its script is over, by an exception or otherwise */
};

/* One for each rank in the sample, also when it could not be read. */
struct process_row {
    uint32_t rank;
    uint8_t problem;
    uint8_t state;        /* as in ps; 0 if not known */
    uint8_t fatal_signal; /* of a core file or a zombie */
    uint8_t exit_code;
    uint32_t flags;
    string_id problem_text; /* the cause and the fix; no rank or pid, so that equal ones merge */
    uint32_t cpu_permille;  /* of one core */
    uint32_t thread_count;
    uint32_t core;
    uint32_t resident_kb;
    uint32_t tracer;     /* the debugger that is attached, if it was in the way */
    uint32_t load_centi; /* with measure_cpu: 1 + 100 times the host's one-minute load */
    uint64_t virtual_kb;
};

enum thread_flags {
    THREAD_MAIN = 1 << 0,
    THREAD_CUT_SHORT = 1 << 1,  /* the outermost frames are missing */
    THREAD_MPI_HELPER = 1 << 2, /* the MPI library's own, with no application frame */
    THREAD_HOLDS_GIL = 1 << 3,
    THREAD_AWAITS_GIL = 1 << 4,
    THREAD_TIMED_WAIT = 1 << 5, /* its system call ends by itself: a sleep, or a timeout */
    THREAD_IN_MPI = 1 << 6,
    /* Of a child: */
    THREAD_AWAITED_CHILD = 1 << 7,   /* the rank's system call waits for it, or for its parent */
    THREAD_ON_PIPE_OF_RANK = 1 << 8, /* of the family, only the rank has that pipe's other end */
};

/* What one thread waits for from another. The numbers are saved: add at the end. */
enum thread_wait {
    THREAD_WAIT_NONE,
    THREAD_WAIT_MUTEX,
    THREAD_WAIT_RWLOCK,
    THREAD_WAIT_JOIN,
    THREAD_WAIT_COUNT
};

/* A rank's main thread comes first. A file that merges moments may give a rank several. */
struct thread_row {
    uint32_t rank;
    uint32_t tid;
    stack_id stack;
    uint16_t flags;
    uint8_t state;
    uint8_t wait_kind; /* enum thread_wait; after an observation, only a wait that lasted */
    string_id name;
    string_id syscall;
    /* A path, "pipe:[7]", "TCP connection to 10.0.0.2:80", or a lock's name or address. */
    string_id waits_on;
    string_id wait_channel; /* in the kernel, for state D */
    /* With wait_kind. It may have ended, or be a thread of another process on the host. */
    uint32_t waits_for_tid;
    uint32_t file_lock_holder; /* the process on its host that has the file lock that it wants */
    uint32_t timeout_ms;       /* the whole length of a timed wait; 0 if not known */
    uint32_t unnamed_ranks;    /* more ranks with this stack, which an imported file only counts */
    /* In Python, the one that it is handling or that ended its script: "KeyError: 2". */
    string_id exception;
    stack_id raised_at; /* that one's traceback */
};

/* The numbers are saved: add at the end. */
enum life {
    LIFE_UNKNOWN, /* it could not be read, or got too little CPU to show anything */
    LIFE_STILL,   /* asleep, stopped, or going round a loop that changes nothing */
    LIFE_ALIVE,   /* one of ACTIVITY_SIGNS */
    LIFE_COUNT,
};

/* Stacks and registers are the application's only, never those of MPI or another runtime. */
enum activity_flags {
    ACTIVITY_STACK = 1 << 0,     /* it came back to a place with other stack contents */
    ACTIVITY_REGISTERS = 1 << 1, /* or with other values in registers */
    ACTIVITY_MOVES_ON = 1 << 2,  /* it leaves places and does not come back */
    ACTIVITY_READS = 1 << 3,
    ACTIVITY_WRITES = 1 << 4,
    ACTIVITY_CHILD = 1 << 5,   /* a descendant used CPU, did I/O, began or ended */
    ACTIVITY_THREADS = 1 << 6, /* an application thread began or ended */
    ACTIVITY_LOOP = 1 << 7, /* its polling loop reads a clock or input, or changes off-stack data */
    ACTIVITY_SIGNS = (1 << 8) - 1,

    /* Not signs of life by themselves. */
    ACTIVITY_SEVERAL_PATHS = 1 << 8, /* it was seen on more than one call path */
    ACTIVITY_MEMORY = 1 << 9,        /* outside MPI: the application changed its private memory */
    ACTIVITY_STARVED = 1 << 10,      /* why life is unknown: runnable, but short of CPU */
    ACTIVITY_SAME_MEMORY = 1 << 11,  /* outside MPI: all its memory was compared, and is the same */
    ACTIVITY_SHARED_MEMORY = 1 << 12, /* memory that it shares with other processes changed */
    ACTIVITY_CHILD_TICKS = 1 << 13, /* with ACTIVITY_CHILD: none did more than wake now and then */
    ACTIVITY_ARRAY = 1 << 14,       /* with ACTIVITY_LOOP: it keeps rewriting an array */
};

/*
 * What a rank did while it was observed. Its first row has tid 0 and sums up its children and its
 * threads, MPI's helpers aside. A row for each thread follows. A loop that polls MPI and counts
 * its turns is LIFE_ALIVE here: the MPI rows tell that it only polls.
 */
struct activity_row {
    uint32_t rank;
    uint32_t tid;
    uint32_t flags;
    uint8_t life;
    /* Counts of snapshots; in the first row, those of the main thread. */
    uint16_t snapshots;
    uint16_t in_mpi;
    uint16_t running_outside_mpi;
    uint16_t asleep;
    uint16_t copying; /* inside MPI, and found moving or reducing data rather than waiting */
    uint32_t cpu_us;
    uint32_t queued_us; /* runnable, but waiting for a core */
    uint32_t wakeups;   /* about how often it woke by itself */
    uint32_t page_faults;
    uint64_t bytes_read;
    uint64_t bytes_written;
    /* Equal in two samples if nothing moved between them; 0 if not known. */
    uint64_t fingerprint;

    /* In the first row only. */
    int64_t began_ms; /* since 1970, by the clock of the rank's host */
    uint32_t window_ms;
    string_id child; /* the name of the descendant that was most active */
    string_id file;  /* the one that it read or wrote most */
    bool file_written;
    uint64_t file_bytes;
};

/* More CPU time than our stops cost a thread. */
enum { THREAD_RAN_US = 5000 };

/* Whether the thread ran code of its own accord, rather than sleeping throughout. */
static inline bool activity_ran(const struct activity_row *activity)
{
    return activity->wakeups || activity->asleep < activity->snapshots ||
           activity->cpu_us >= THREAD_RAN_US;
}

/* Why a rank may yet go on. The numbers are saved: add at the end. */
enum proof_finding {
    PROOF_HOLDS,
    PROOF_BYTES_MOVED,
    PROOF_BYTES_UNREAD,
    PROOF_TRANSFER_UNCOUNTED, /* a thread woke that may use a socket whose bytes nothing counts */
    PROOF_REGISTERS_CHANGED,  /* or its own frames */
    PROOF_REGISTERS_UNREAD,
    PROOF_RAN_IN_BETWEEN, /* a thread that was stopped or in disk wait whenever we looked */
    PROOF_MEMORY_CHANGED,
    PROOF_MEMORY_UNREAD,
    PROOF_DEVICE_UNREAD,
    PROOF_CHILD_RAN,
    PROOF_THREAD_RAN, /* of a rank that is no suspect, beside the one that waits */
    PROOF_FINDING_COUNT,
};

/* One for each live rank, in an observation that seeks the proof for a kill. */
struct proof_row {
    uint32_t rank;
    uint8_t finding;       /* since the observation before */
    bool is_suspect;       /* else only its bytes were counted */
    uint64_t unchanged_ms; /* how long all of that is known to have stayed the same */
};

/* Whether a fatal signal came from the rank's own code, not from abort() or another process. */
bool signal_is_fault(int signal);

/* A *child* is the thread row of a process below a rank that sleeps outside MPI. Its tid is its pid
 * and its name its command line. Only an observation has them. */
extern const struct schema child_schema;

extern const struct schema process_schema, thread_schema, activity_schema, proof_schema;
