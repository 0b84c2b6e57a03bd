#include "cli/message.h"
#include "cli/padb.h"

#include <errno.h>
#include <locale.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* exit(), so that the screen's handler gives the terminal back. */
static void out_of_memory(void)
{
    fputs("ranktree: out of memory; raise ulimit -v, or look at fewer ranks with --ranks\n",
          stderr);
    exit(EXIT_FAILED);
}

static void print_version(void)
{
    puts("ranktree " RANKTREE_VERSION);
#ifdef HAVE_PMIX
    puts("with PMIx");
#else
    puts("without PMIx: Open MPI 5 jobs on other hosts are reached by Slurm or ssh");
#endif
#ifdef HAVE_CAPSTONE
    puts("with Capstone");
#elif !defined DECODES_WITHOUT_CAPSTONE
    puts("without Capstone: the arguments of MPI calls (peer, tag, root) may be unknown");
#endif
#ifdef HAVE_LIBUNWIND
    puts("with libunwind");
#elif !defined UNWINDS_WITHOUT_LIBUNWIND
    puts("without libunwind: stacks may end early in code that has no unwind tables");
#endif
}

static int run_command(const struct options *options)
{
    if (options->help) {
        options_print_help(options->command);
        return EXIT_DONE;
    }
    if (options->version) {
        print_version();
        return EXIT_DONE;
    }
    /* run's streams belong to the job, and the screen shows the notice itself. */
    const bool has_screen = options->command == COMMAND_SCREEN && options->format == &text_format &&
                            !options->check && isatty(STDOUT_FILENO);
    if (options->command != COMMAND_RUN && !has_screen) {
        AUTO_FREE char *notice = session_file_rescue_notice();
        if (notice)
            message("%s", notice);
    }
    if (options->command == COMMAND_SCREEN && !has_screen)
        return commands[COMMAND_REPORT].run(options);
    return commands[options->command].run(options);
}

static int run_command_line(int argc, char **argv)
{
    if (padb_wanted(argc, argv))
        return padb_main(argc, argv);
    struct options options;
    struct error err;
    const bool parsed = options_parse(&options, argc, argv, &err);
    /* The others follow ranks over time, or read MPI's state. */
    options.job.options.shows_script =
        options.command == COMMAND_SCREEN || options.command == COMMAND_REPORT ||
        options.command == COMMAND_TREE || options.command == COMMAND_PROCS;
    const int status = parsed ? run_command(&options) : message_error(&err);
    options_free(&options);
    return status;
}

int main(int argc, char **argv)
{
    /* Characters only: numbers in JSON and in files must not follow the locale. */
    setlocale(LC_CTYPE, "");
    memory_on_exhaustion(out_of_memory);
    const int status = run_command_line(argc, argv);
    errno = 0;
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    if (errno != EPIPE)
        message("the output is incomplete: %s; send it somewhere else",
                errno ? strerror(errno) : "a write failed");
    return EXIT_FAILED;
}
