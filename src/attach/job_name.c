#include "attach/job_name.h"

#include "base/memory.h"
#include "base/paths.h"
#include "base/text.h"
#include "runtimes/launchers/launcher.h"
#include "runtimes/programs.h"

static bool is_any_of(const char *word, const char *const *words)
{
    while (*words && !text_equal(word, *words))
        words++;
    return *words;
}

bool job_name_is_chosen(const char *name)
{
    static const char *const defaults[] = {"",       "wrap",     "sbatch",   "interactive", "STDIN",
                                           "NONAME", "no-shell", "ranktree", "env",         NULL};
    /* Others call a job that has no name by its command, or its whole command line. */
    return !is_any_of(name, defaults) && !program_is_shell(name) && !launcher_of_program(name) &&
           !program_is_mpiexec(name) && !program_is_python(name) && !strpbrk(name, " /;");
}

char *job_name_of_script(const char *command)
{
    /* Modules that only run the script after them, and options that take a word. */
    static const char *const runners[] = {"mpi4py",   "mpi4py.run", "mpi4py.futures",
                                          "cProfile", "pdb",        NULL};
    static const char *const with_value[] = {"-W", "-X", "-o", "-rc", NULL};
    AUTO_FREE char *copy = xstrdup(command);
    char *rest = copy;
    if (!program_is_python(strsep(&rest, " ")))
        return NULL;
    for (const char *word; (word = strsep(&rest, " ")) && !text_equal(word, "-c");) {
        if (is_any_of(word, with_value))
            strsep(&rest, " ");
        else if (*word && *word != '-' && !is_any_of(word, runners))
            return xstrdup(text_basename(word));
    }
    return NULL;
}
