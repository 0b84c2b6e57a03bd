/* Rests below calls through pointers. Built with frame pointers and no unwind tables, it leaves
 * nothing that proves who called whom. The argument "generated" adds code that it makes itself,
 * and a perf map. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef void step(void);

static void rest(void)
{
    puts("ready");
    fflush(stdout);
    for (;;)
        pause();
}

static step *volatile innermost = rest;

static void inner(void)
{
    volatile char locals[200] = {0};
    innermost();
    locals[0]++;
}

static step *volatile middle = inner;

static void outer(void)
{
    middle();
    middle = NULL;
}

static void generated(void)
{
#ifdef __x86_64__
    /* push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret */
    static const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
#else
    /* stp x29, x30, [sp, #-16]!; mov x29, sp; blr x0; ldp x29, x30, [sp], #16; ret */
    static const unsigned code[] = {0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0};
#endif
    char *page =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *start = memcpy(page + 64 + (size_t)getpid() % 512 * 4, code, sizeof code);
    __builtin___clear_cache(start, start + sizeof code);
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", (int)getpid());
    FILE *map = fopen(path, "w");
    fprintf(map, "%lx 14 replaced\nnonsense\n%lx 14 julia_solve_%d\n%lx 14 half_writ",
            (unsigned long)start, (unsigned long)start, (int)getpid(), (unsigned long)start);
    fclose(map);
    ((void (*)(step *))start)(rest);
    middle = NULL;
}

int main(int argc, char **argv)
{
    step *volatile first = argc > 1 && strcmp(argv[1], "generated") == 0 ? generated : outer;
    first();
    return 0;
}
