/* Healthy jobs that look dead, and hung ones that look much like them. Rank 1 runs the case for
 * ever while rank 0 waits in a barrier, unless the case is for both.
 *
 *   mpicc -O2 -g alive.c -o alive && mpirun -n 2 ./alive CASE [LIBRARY] */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <dlfcn.h>
#include <linux/perf_event.h>
#include <mpi.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "more_hangs.h"

enum { NAP_US = 50000, LARGE_BYTES = 96 << 20, TRANSFER_BYTES = 32 << 20 };

int rank;
static const char *library;
static volatile int flag;

/* Its state is in registers alone. */
FRAME static void compute(void)
{
    for (double x = 1; !flag; x += 1e-3)
        __asm__ volatile("" : "+x"(x));
}

static int clean_up(MPI_Comm comm, int key, void *value, void *extra)
{
    (void)comm, (void)key, (void)value, (void)extra;
    compute();
    return MPI_SUCCESS;
}

FRAME static void attribute_callback(void)
{
    int key;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, clean_up, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    MPI_Comm_delete_attr(MPI_COMM_SELF, key);
}

static void combine(void *in, void *in_out, int *count, MPI_Datatype *type)
{
    (void)in, (void)in_out, (void)count, (void)type;
    compute();
}

FRAME static void user_operation(void)
{
    MPI_Op operation;
    int result;
    MPI_Op_create(combine, 1, &operation);
    MPI_Reduce(&rank, &result, 1, MPI_INT, operation, 1, MPI_COMM_WORLD);
}

/* As a profiler does: the work is in the very function that has the call's name. */
int MPI_Bcast(void *data, int count, MPI_Datatype type, int root, MPI_Comm comm)
{
    for (double x = 1; rank == 1 && !flag; x += 1e-3)
        __asm__ volatile("" : "+x"(x));
    return PMPI_Bcast(data, count, type, root, comm);
}

FRAME static void wrapper(void)
{
    int value = 0;
    MPI_Bcast(&value, 1, MPI_INT, 1, MPI_COMM_WORLD);
}

FRAME static void long_double(void)
{
    for (long double x = 1; !flag; x += 1e-9L)
#ifdef __x86_64__
        __asm__ volatile("" : "+t"(x));
#else
        __asm__ volatile("" : "+w"(x));
#endif
}

/* No register keeps the count. */
FRAME static void nap_and_count(volatile long *step)
{
    for (; !flag; usleep(NAP_US))
        __atomic_fetch_add(step, 1, __ATOMIC_RELAXED);
}

static void *map(size_t size, int flags, int fd)
{
    return mmap(NULL, size, PROT_READ | PROT_WRITE, flags, fd, 0);
}

static void heap_naps(void)
{
    nap_and_count(calloc(1, sizeof(long)));
}

/* The count lies behind more memory than one observation compares. */
static void large_heap_naps(void)
{
    char *field = memset(malloc(LARGE_BYTES), 1, LARGE_BYTES);
    nap_and_count((long *)(field + LARGE_BYTES) - 1);
}

static void static_naps(void)
{
    static struct {
        double field[400000];
        long step;
    } model;
    nap_and_count(&model.step);
}

FRAME static void stack_naps(void)
{
    volatile long field[100000];
    nap_and_count(&field[50000]);
}

static void library_naps(void)
{
    nap_and_count(dlsym(dlopen(library, RTLD_NOW), "library_steps"));
}

static void mapped_file_naps(void)
{
    int fd = fileno(tmpfile());
    if (ftruncate(fd, sizeof(long)) == 0)
        nap_and_count(map(sizeof(long), MAP_SHARED, fd));
}

FRAME static void child_naps(void)
{
    if (fork() == 0)
        heap_naps();
    wait(NULL);
}

static void *count_in_thread(void *unused)
{
    heap_naps();
    return unused;
}

/* Rank 1 waits for what a thread of rank 0, which is no suspect, is preparing. */
static void thread_elsewhere(void)
{
    if (rank == 0)
        pthread_create(&(pthread_t){0}, NULL, count_in_thread, NULL);
    else
        pause();
}

/* True in a process that is no descendant of the rank, as a server or cpulimit would be. */
static bool become_outsider(void)
{
    pid_t child = fork();
    if (child)
        return waitpid(child, NULL, 0) < 0;
    if (fork())
        _exit(0);
    for (int fd = 0; fd < 3; fd++)
        close(fd);
    return true;
}

/* Zeros into zeros, so that only the wire shows anything. */
FRAME static void download(int from, int to, int flags)
{
    static char data[TRANSFER_BYTES];
    if (become_outsider()) {
        close(to);
        while (send(from, data, 50000, 0) > 0)
            usleep(NAP_US);
        _exit(0);
    }
    close(from);
    while (poll(&(struct pollfd){.fd = to, .events = POLLIN}, 1, -1) > 0 &&
           recv(to, data, sizeof data, flags) > 0)
        continue;
}

static void unix_download(void)
{
    int ends[2];
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    download(ends[0], ends[1], MSG_WAITALL);
}

static void polled_download(void)
{
    int ends[2];
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    download(ends[0], ends[1], 0);
}

static void tcp_download(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct sockaddr *name = (struct sockaddr *)&address;
    int listener = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, name, sizeof address) == 0 && listen(listener, 1) == 0 &&
        getsockname(listener, name, &(socklen_t){sizeof address}) == 0 &&
        connect(client, name, sizeof address) == 0)
        download(accept(listener, NULL, NULL), client, 0);
}

/* It is stopped in nearly every snapshot. */
FRAME static void throttled(void)
{
    pid_t self = getpid();
    if (become_outsider()) {
        while (kill(self, SIGSTOP) == 0) {
            usleep(4 * NAP_US);
            kill(self, SIGCONT);
            usleep(NAP_US / 25);
        }
        _exit(0);
    }
    compute();
}

/* These three are slow only over a slow link. The data is all zeros. */
FRAME static void alltoallv(void)
{
    char *out = calloc(2, TRANSFER_BYTES), *in = calloc(2, TRANSFER_BYTES);
    int counts[] = {TRANSFER_BYTES, TRANSFER_BYTES}, starts[] = {0, TRANSFER_BYTES};
    MPI_Alltoallv(out, counts, starts, MPI_BYTE, in, counts, starts, MPI_BYTE, MPI_COMM_WORLD);
}

FRAME static void gatherv(void)
{
    char *out = calloc(1, TRANSFER_BYTES), *in = calloc(2, TRANSFER_BYTES);
    int counts[] = {TRANSFER_BYTES, TRANSFER_BYTES}, starts[] = {0, TRANSFER_BYTES};
    MPI_Gatherv(out, TRANSFER_BYTES, MPI_BYTE, in, counts, starts, MPI_BYTE, 0, MPI_COMM_WORLD);
}

FRAME static void fence(void)
{
    char *out = calloc(1, TRANSFER_BYTES), *in = calloc(1, TRANSFER_BYTES);
    MPI_Win window;
    MPI_Win_create(in, TRANSFER_BYTES, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_fence(0, window);
    MPI_Put(out, TRANSFER_BYTES, MPI_BYTE, 1 - rank, 0, TRANSFER_BYTES, MPI_BYTE, window);
    MPI_Win_fence(0, window);
}

/* The rest are hung. */
FRAME static void flag_spin(void)
{
    while (!flag)
        continue;
}

FRAME static void flag_yield(void)
{
    while (!flag)
        sched_yield();
}

FRAME static void flag_naps(void)
{
    while (!flag)
        usleep(NAP_US);
}

FRAME static void flag_short_naps(void)
{
    while (!flag)
        usleep(20);
}

static void large_flag_naps(void)
{
    char *volatile field = memset(malloc(LARGE_BYTES), 1, LARGE_BYTES);
    flag_naps();
    free(field);
}

/* A ring of perf stands in for a GPU's memory: both are mappings that ranktree does not read. */
static void device_flag_naps(void)
{
    struct perf_event_attr event = {.size = sizeof event,
                                    .type = PERF_TYPE_SOFTWARE,
                                    .config = PERF_COUNT_SW_DUMMY,
                                    .exclude_kernel = 1};
    int fd = (int)syscall(SYS_perf_event_open, &event, 0, -1, -1, 0);
    if (map(4096, MAP_SHARED, fd) != MAP_FAILED)
        flag_naps();
}

FRAME static void pipe_read(void)
{
    int ends[2];
    if (pipe(ends) == 0 && read(ends[0], ends, 1) < 0)
        perror("read");
}

FRAME static void socket_read(void)
{
    int ends[2];
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    recv(ends[0], ends, 1, 0);
}

FRAME static void stopped(void)
{
    kill(getpid(), SIGSTOP);
}

FRAME static void deadlock(void)
{
    int value;
    MPI_Recv(&value, 1, MPI_INT, 1 - rank, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void *rest(void *unused)
{
    pause();
    return unused;
}

static void flag_spin_with_thread(void)
{
    pthread_create(&(pthread_t){0}, NULL, rest, NULL);
    flag_spin();
}

static void deadlock_with_thread(void)
{
    pthread_create(&(pthread_t){0}, NULL, rest, NULL);
    deadlock();
}

static const struct {
    const char *name;
    void (*run)(void);
    bool is_for_both;
} cases[] = {
    {"attribute-callback", attribute_callback, false},
    {"user-operation", user_operation, true},
    {"wrapper", wrapper, true},
    {"long-double", long_double, false},
    {"heap-naps", heap_naps, false},
    {"large-heap-naps", large_heap_naps, false},
    {"static-naps", static_naps, false},
    {"stack-naps", stack_naps, false},
    {"library-naps", library_naps, false},
    {"mapped-file-naps", mapped_file_naps, false},
    {"child-naps", child_naps, false},
    {"thread-elsewhere", thread_elsewhere, true},
    {"unix-download", unix_download, false},
    {"polled-download", polled_download, false},
    {"tcp-download", tcp_download, false},
    {"throttled", throttled, false},
    {"alltoallv", alltoallv, true},
    {"gatherv", gatherv, true},
    {"fence", fence, true},
    {"flag-spin", flag_spin, false},
    {"flag-spin-with-thread", flag_spin_with_thread, false},
    {"flag-yield", flag_yield, false},
    {"flag-naps", flag_naps, false},
    {"flag-short-naps", flag_short_naps, false},
    {"large-flag-naps", large_flag_naps, false},
    {"device-flag-naps", device_flag_naps, false},
    {"pipe-read", pipe_read, false},
    {"socket-read", socket_read, false},
    {"stopped", stopped, false},
    {"deadlock", deadlock, true},
    {"deadlock-with-thread", deadlock_with_thread, true},
};

int main(int argc, char **argv)
{
    size_t chosen = 0;
    while (argc > 1 && chosen < sizeof cases / sizeof *cases &&
           strcmp(argv[1], cases[chosen].name) != 0)
        chosen++;
    if (argc < 2 || chosen == sizeof cases / sizeof *cases) {
        fprintf(stderr, "usage: alive CASE [LIBRARY]\n");
        return 2;
    }
    library = argv[2];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        puts("ready");
        fflush(stdout);
    }
    if (rank == 1 || cases[chosen].is_for_both)
        cases[chosen].run();
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return 0;
}
