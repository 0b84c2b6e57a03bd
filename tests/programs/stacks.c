/* Stands in a place that is hard to unwind from, and prints "ready": stacks PLACE [LIBRARY...] */
#include <alloca.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noinline, used)) static

static volatile int forever = 1;
static char **libraries;

static void announce(void)
{
    puts("ready");
    fflush(stdout);
}

FRAME void rest(void)
{
    announce();
    while (forever)
        pause();
}

FRAME void spin(void)
{
    announce();
    while (forever)
        continue;
}

static inline __attribute__((always_inline)) void inlined_step(void)
{
    rest();
    forever++;
}

FRAME void with_inlining(void)
{
    inlined_step();
    forever++;
}

FRAME void on_signal(int number)
{
    rest(); /* NOLINT(bugprone-signal-handler,cert-sig30-c) */
    forever += number;
}

FRAME void in_handler(void)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_ONSTACK}, NULL);
    raise(SIGUSR1);
    forever++;
}

FRAME void on_other_stack(void)
{
    static char stack[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    in_handler();
    forever++;
}

FRAME void call_null(void)
{
    static void (*volatile nowhere)(void);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_signal}, NULL);
    nowhere(); /* NOLINT(clang-analyzer-core.CallAndMessage) */
    forever++;
}

FRAME void read_the_clock(void)
{
    struct timespec now;
    for (announce(); forever;)
        clock_gettime(CLOCK_MONOTONIC, &now);
}

FRAME int descend(int levels) /* NOLINT(misc-no-recursion) */
{
    volatile int level = levels;
    if (levels == 0)
        rest();
    return levels ? descend(levels - 1) + level : 0;
}

FRAME void recurse(void)
{
    forever += descend(100000);
}

FRAME void under_a_huge_frame(void)
{
    volatile char array[6 << 20];
    array[0] = 1;
    spin();
    forever += array[0];
}

/* A stop would disturb this call, so the frame pointer has to be found without one. */
FRAME void wait_for_events(void)
{
    struct epoll_event event;
    int epoll = epoll_create1(0);
    announce();
    epoll_wait(epoll, &event, 1, 3600 * 1000);
    abort();
}

FRAME void wait_on_own_array(void)
{
    struct epoll_event *events = alloca((size_t)forever * 999);
    int epoll = epoll_create1(0);
    announce();
    epoll_wait(epoll, events, 1, 3600 * 1000);
    abort();
}

FRAME void wait_with_alloca(void)
{
    wait_on_own_array();
    forever++;
}

/* On aarch64 syscall() keeps its return address in a register, and may not be stopped for it. */
FRAME void wait_in_a_leaf(void)
{
    announce();
    syscall(SYS_rt_sigtimedwait, &(long){0}, NULL, NULL, sizeof(long));
    abort();
}

FRAME void above_a_leaf(void)
{
    wait_in_a_leaf();
    forever++;
}

FRAME void await_turn(void)
{
    sigset_t wanted;
    int number;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGUSR2);
    sigprocmask(SIG_BLOCK, &wanted, NULL);
    announce();
    sigwait(&wanted, &number);
}

/* Calls the first library, and at each SIGUSR2 unloads it and calls the next. */
FRAME void through_libraries(void)
{
    for (size_t i = 0; forever; i = libraries[i + 1] ? i + 1 : 0) {
        void *library = dlopen(libraries[i], RTLD_NOW);
        void (*enter)(void (*)(void)) = (void (*)(void (*)(void)))dlsym(library, "library_enter");
        enter(await_turn);
        dlclose(library);
    }
}

FRAME void undumpable(void)
{
    prctl(PR_SET_DUMPABLE, 0);
    rest();
    forever++;
}

FRAME void *crash_in_worker(void *target)
{
    *(volatile int *)target = 1; /* NOLINT(clang-analyzer-core.NullDereference) */
    return NULL;
}

FRAME void crash(void)
{
    pthread_t worker;
    pthread_create(&worker, NULL, crash_in_worker, NULL);
    pthread_join(worker, NULL);
    forever++;
}

static const struct {
    const char *name;
    void (*stand)(void);
} places[] = {
    {"rest", rest},
    {"spin", spin},
    {"with_inlining", with_inlining},
    {"in_handler", in_handler},
    {"on_other_stack", on_other_stack},
    {"call_null", call_null},
    {"read_the_clock", read_the_clock},
    {"recurse", recurse},
    {"under_a_huge_frame", under_a_huge_frame},
    {"wait_for_events", wait_for_events},
    {"wait_with_alloca", wait_with_alloca},
    {"above_a_leaf", above_a_leaf},
    {"through_libraries", through_libraries},
    {"undumpable", undumpable},
    {"crash", crash},
};

int main(int argc, char **argv)
{
    libraries = argv + 2;
    for (size_t i = 0; argc > 1 && i < sizeof places / sizeof *places; i++)
        if (strcmp(argv[1], places[i].name) == 0)
            places[i].stand();
    return 2;
}
