#include "sampler/process/perf_map.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"

enum { LARGEST_MAP = 64 << 20 };

struct generated_function {
    uint64_t start, size;
    const char *name; /* in `text` */
};

struct perf_map {
    struct buffer text;
    ARRAY(struct generated_function) functions; /* a later one replaces an earlier one */
};

static void destroy(void *value)
{
    struct perf_map *map = value;
    buffer_free(&map->text);
    array_free(&map->functions);
    free(map);
}

/* A line is "START SIZE NAME", in hexadecimal. The last may be only half written. */
static void parse(struct perf_map *map)
{
    char *line = (char *)buffer_text(&map->text);
    for (char *end; (end = strchr(line, '\n')); line = end + 1) {
        *end = '\0';
        char *name;
        const uint64_t start = strtoull(line, &name, 16), size = strtoull(name, &name, 16);
        if (!size || name[0] != ' ' || !name[1])
            continue;
        array_push(&map->functions, (struct generated_function){start, size, name + 1});
    }
}

/* Anyone can put a file in /tmp, so only a regular one of the process's owner counts. */
static const struct perf_map *current_map(struct process *process)
{
    static const char key;
    const pid_t pid = process_reader(process);
    char name[PROC_PATH_SIZE], folder[PROC_PATH_SIZE];
    snprintf(name, sizeof name, "root/tmp/perf-%d.map",
             (int)proc_inner_id(process_pid(process), process_pid(process)));
    proc_path(folder, pid, 0, "");
    AUTO_CLOSE int fd = proc_open(pid, 0, name, O_RDONLY | O_NONBLOCK | O_NOFOLLOW);
    struct stat file, owner;
    if (fd < 0 || fstat(fd, &file) != 0 || !S_ISREG(file.st_mode) || stat(folder, &owner) != 0 ||
        file.st_uid != owner.st_uid || file.st_size > LARGEST_MAP)
        return NULL;
    struct perf_map *map = process_slot(process, &key);
    if (map && map->text.length == (size_t)file.st_size)
        return map;
    map = xcalloc(1, sizeof *map);
    process_set_slot(process, &key, map, destroy);
    if (file_read_fd(fd, LARGEST_MAP, &map->text, &(struct error){0}))
        parse(map);
    return map;
}

const char *perf_map_find(struct process *process, uint64_t address, uint64_t *start)
{
    const struct perf_map *map = process_is_live(process) ? current_map(process) : NULL;
    for (size_t i = map ? map->functions.count : 0; i-- > 0;) {
        const struct generated_function *function = &map->functions.items[i];
        if (address - function->start < function->size) {
            *start = function->start;
            return function->name;
        }
    }
    return NULL;
}
