/* Keeps a step counter wherever C can: steps RANK. Rank 2 is one step behind. */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct clock {
    int cycle;
    double time;
};

struct domain {
    int n[3];
    struct clock clock;
    struct domain *next;
    unsigned level : 3;
    union {
        int cells;
        float bits;
    };
};

struct hidden; /* defined in steps_library.c */
struct hidden *hidden_create(int step);
extern int library_step;

int global_step;
static long file_step;
_Thread_local int thread_step;
struct domain the_domain;
short table[2][3] = {{1, 2, 3}, {4, 5, 6}};
static volatile int sink;

__attribute__((noinline)) static void rest(const struct domain *p, int depth, struct hidden *opaque)
{
    static int calls;
    calls += depth;
    puts("ready");
    fflush(stdout);
    while (sink == 0)
        pause();
    sink = p->n[0] + depth + calls + (opaque != NULL) + (int)file_step;
}

int main(int argc, char **argv)
{
    int step = argc > 1 && atoi(argv[1]) == 2 ? 41 : 42;
    int depth = 100;
    struct domain local = {{7, 8, step}, {step, step * 0.5}, &the_domain, 5, {step + 1}};
    int *values = calloc(4, sizeof *values);
    values[3] = step;
    global_step = step + 100;
    file_step = step + 200;
    thread_step = step + 300;
    the_domain.clock.cycle = step + 400;
    struct hidden *opaque = hidden_create(step);
    library_step++; /* so that the program gets a copy of it */
    rest(&local, 3, opaque);
    sink = step + values[sink] + depth;
    free(values);
    return 0;
}
