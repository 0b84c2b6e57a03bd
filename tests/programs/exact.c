/* Works a little, then makes a system call that is never short or interrupted when left alone. It
 * repeats that until the file STOP exists, and prints how many calls were disturbed.
 *
 *   exact CALL STOP [WORK_MICROSECONDS [BYTES]]
 *
 * With a negative WORK_MICROSECONDS it sleeps that long instead. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

enum { MOST_BYTES = 64 << 20, PIECE = 64 << 10 };

static char data[MOST_BYTES];
static ssize_t size = 16 << 20;
static int ends[2];

static bool open_files(void)
{
    ends[0] = fileno(tmpfile());
    ends[1] = fileno(tmpfile());
    return write(ends[0], data, size) == size;
}

static bool open_random(void)
{
    return (ends[0] = open("/dev/urandom", O_RDONLY)) >= 0;
}

static bool open_epoll(void)
{
    return (ends[0] = epoll_create1(0)) >= 0;
}

/* The child ends when its parent closes the other end. */
static bool start_peer(bool reads)
{
    if (fork() == 0) {
        close(ends[reads]);
        while ((reads ? read(ends[0], data, PIECE) : write(ends[1], data, PIECE)) > 0)
            continue;
        _exit(0);
    }
    return true;
}

static bool open_pipe(void)
{
    return pipe(ends) == 0 && start_peer(true);
}

static bool open_socket_to_reader(void)
{
    return socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && start_peer(true);
}

static bool open_socket_to_writer(void)
{
    return socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && start_peer(false);
}

static bool copy(void)
{
    return copy_file_range(ends[0], &(off_t){0}, ends[1], &(off_t){0}, size, 0) == size;
}

static bool send_file(void)
{
    lseek(ends[1], 0, SEEK_SET);
    return sendfile(ends[1], ends[0], &(off_t){0}, size) == size;
}

static bool read_all(void)
{
    return read(ends[0], data, size) == size;
}

static bool draw(void)
{
    return getrandom(data, size, 0) == size;
}

static bool receive_all(void)
{
    return recv(ends[0], data, size, MSG_WAITALL) == size;
}

static bool write_all(void)
{
    return write(ends[1], data, size) == size;
}

static bool send_all(void)
{
    return send(ends[1], data, size, 0) == size;
}

static bool wait_for_nothing(void)
{
    return epoll_wait(ends[0], (struct epoll_event[1]){{0}}, 1, 1) == 0;
}

static const struct call {
    const char *name;
    bool (*prepare)(void);
    bool (*is_whole)(void);
} calls[] = {
    {"copy", open_files, copy},
    {"sendfile", open_files, send_file},
    {"urandom", open_random, read_all},
    {"getrandom", open_random, draw},
    {"waitall", open_socket_to_writer, receive_all},
    {"pipe", open_pipe, write_all},
    {"send", open_socket_to_reader, send_all},
    {"epoll", open_epoll, wait_for_nothing},
};

static long microseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

__attribute__((noinline)) static void work(long length)
{
    if (length < 0)
        usleep((useconds_t)-length);
    for (long end = microseconds() + length; microseconds() < end;)
        for (volatile int i = 0; i < 1000; i++)
            continue;
}

int main(int argc, char **argv)
{
    const struct call *call = NULL;
    for (size_t i = 0; argc >= 3 && i < sizeof calls / sizeof *calls; i++)
        if (strcmp(argv[1], calls[i].name) == 0)
            call = &calls[i];
    const long length = argc > 3 ? strtol(argv[3], NULL, 10) : 5000;
    size = argc > 4 ? strtol(argv[4], NULL, 10) : size;
    if (!call || size > MOST_BYTES || !call->prepare()) {
        fprintf(stderr, "usage: exact CALL STOP [WORK_MICROSECONDS [BYTES]]\n");
        return 2;
    }
    long count = 0, disturbed = 0;
    for (; count == 0 || access(argv[2], F_OK) != 0; count++) {
        work(length);
        disturbed += !call->is_whole();
        if (count == 0) {
            puts("ready");
            fflush(stdout);
        }
    }
    printf("%ld of %ld calls were disturbed\n", disturbed, count);
    return disturbed > 0;
}
