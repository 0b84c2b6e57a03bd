#include "formats/source_search.h"

#include "base/probe.h"
#include "base/text.h"

#include <fts.h>
#include <sys/stat.h>

/* A folder may be a whole home on a slow file system. */
enum { WALK_MAX_ENTRIES = 20000, WALK_MAX_DEPTH = 8 };

enum { ANSWER_WAIT_MS = 2000 };

void source_search_add(struct source_search *search, const char *folders)
{
    while (*folders) {
        const size_t length = strcspn(folders, ":");
        if (length > 0) {
            search->folders =
                (char **)xreallocarray((void *)search->folders, search->count + 1, sizeof(char *));
            search->folders[search->count++] = xstrndup(folders, length);
        }
        folders += length + (folders[length] == ':');
    }
}

void source_search_free(struct source_search *search)
{
    for (size_t i = 0; i < search->count; i++)
        free(search->folders[i]);
    free((void *)search->folders);
    *search = (struct source_search){0};
}

static bool is_regular(const char *path)
{
    struct stat status;
    return path_answers(path, ANSWER_WAIT_MS) && stat(path, &status) == 0 &&
           S_ISREG(status.st_mode);
}

static char *find_tail(const struct source_search *search, const char *recorded)
{
    for (const char *tail = recorded; *tail; tail += strcspn(tail, "/")) {
        tail += strspn(tail, "/");
        for (size_t i = 0; i < search->count; i++) {
            char *path = xasprintf("%s/%s", search->folders[i], tail);
            if (is_regular(path))
                return path;
            free(path);
        }
    }
    return NULL;
}

static char *find_only(char *folder, const char *name)
{
    FTS *walk =
        fts_open((char *[]){folder, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
    if (!walk)
        return NULL;
    char *found = NULL;
    size_t matches = 0;
    FTSENT *entry = NULL;
    for (size_t seen = 0; seen < WALK_MAX_ENTRIES && (entry = fts_read(walk)); seen++) {
        if (entry->fts_level >= WALK_MAX_DEPTH || (entry->fts_level > 0 && *entry->fts_name == '.'))
            fts_set(walk, entry, FTS_SKIP);
        else if (entry->fts_info == FTS_F && text_equal(entry->fts_name, name) && matches++ == 0)
            found = xstrdup(entry->fts_path);
    }
    fts_close(walk);
    if (matches == 1)
        return found;
    free(found);
    return NULL;
}

char *source_search_find(const struct source_search *search, const char *recorded)
{
    if (is_regular(recorded))
        return xstrdup(recorded);
    if (!search)
        return NULL;
    char *found = find_tail(search, recorded);
    for (size_t i = 0; !found && i < search->count; i++)
        found = find_only(search->folders[i], text_basename(recorded));
    return found;
}
