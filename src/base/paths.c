#include "base/paths.h"

#include "base/memory.h"
#include "base/text.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define OWN_PROGRAM "/proc/self/exe"

/* The program is in the root of a build tree, in PREFIX/bin, or in PREFIX/libexec/ranktree. */
enum { LEVELS_ABOVE_PROGRAM = 3 };

/* In a folder such as /tmp or /scratch, anybody could have left a libexec for us to run. */
static bool is_planted(const char *folder, const char *relative)
{
    struct stat above;
    if (stat(*folder ? folder : "/", &above) != 0 || !(above.st_mode & S_IWOTH))
        return false;
    AUTO_FREE char *path = xasprintf("%s/%.*s", folder, (int)strcspn(relative, "/"), relative);
    struct stat top;
    struct stat program;
    return lstat(path, &top) != 0 || stat(OWN_PROGRAM, &program) != 0 ||
           (top.st_uid != program.st_uid && top.st_uid != geteuid() && top.st_uid != 0);
}

char *path_installed(const char *relative, struct error *err)
{
    /* Not realpath, which fails once the program has been installed again while it runs. */
    char program[PATH_MAX];
    const ssize_t length = readlink(OWN_PROGRAM, program, sizeof program - 1);
    program[length > 0 ? length : 0] = '\0';
    AUTO_FREE char *folder = xstrdup(program);
    char *slash = NULL;
    for (int level = 0; level < LEVELS_ABOVE_PROGRAM && (slash = strrchr(folder, '/')); level++) {
        *slash = '\0';
        char *path = xasprintf("%s/%s", folder, relative);
        if (!is_planted(folder, relative) && access(path, F_OK) == 0)
            return path;
        free(path);
    }
    error_set(err, ERROR_NOT_FOUND,
              "%s is not beside or above %s; copy ranktree with its whole folder, or install it "
              "with make install PREFIX=DIR",
              relative, *program ? program : "this program");
    return NULL;
}

char *path_in_home(const char *name)
{
    const char *home = getenv("HOME");
    return home && *home ? xasprintf("%s/%s", home, name) : NULL;
}

static char *path_in_xdg(const char *variable, const char *usual, const char *name)
{
    const char *chosen = getenv(variable);
    AUTO_FREE char *folder = chosen && *chosen == '/' ? xstrdup(chosen) : path_in_home(usual);
    return folder ? xasprintf("%s/ranktree/%s", folder, name) : NULL;
}

char *path_in_config(const char *name)
{
    return path_in_xdg("XDG_CONFIG_HOME", ".config", name);
}

char *path_in_state(const char *name)
{
    return path_in_xdg("XDG_STATE_HOME", ".local/state", name);
}

static bool is_program(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

bool path_is_ordinary(const char *path)
{
    return path[0] == '/' && !text_starts_with(path, "/proc/") &&
           !text_starts_with(path, "/sys/") && !text_starts_with(path, "/memfd:") &&
           (!text_starts_with(path, "/dev/") || text_starts_with(path, "/dev/shm/"));
}

char *program_find(const char *name)
{
    if (strchr(name, '/'))
        return is_program(name) ? xstrdup(name) : NULL;
    const char *folders = getenv("PATH");
    for (folders = folders ? folders : "/usr/bin:/bin"; *folders;) {
        size_t length = strcspn(folders, ":");
        char *path = xasprintf("%.*s/%s", (int)length, folders, name);
        if (length > 0 && is_program(path))
            return path;
        free(path);
        folders += length + (folders[length] == ':');
    }
    return NULL;
}

bool program_is_shell(const char *name)
{
    static const char *const shells[] = {"sh",  "bash", "dash",    "zsh", "ksh",
                                         "csh", "tcsh", "bsd-csh", "fish"};
    for (size_t i = 0; i < COUNT_OF(shells); i++)
        if (text_equal(name, shells[i]))
            return true;
    return false;
}
