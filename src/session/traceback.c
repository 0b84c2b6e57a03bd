/* Finds a Python traceback among the lines that all ranks print. */
#include "base/argv.h"
#include "base/text.h"
#include "session/logs.h"
#include "session/position.h"

#include <ctype.h>

static const char heading[] = "Traceback (most recent call last):";

/* Whether the text before a heading is a launcher's tag, as "[1,2]<stderr>:", "2: " or "[rank2]: ",
 * and not the unfinished line of another rank. Its last number is the rank. */
static bool read_tag(const char *line, size_t length, uint32_t *rank)
{
    const char *start = line + strspn(line, " "), *end = line + length, *number = NULL;
    while (end > start && end[-1] == ' ')
        end--;
    if (end <= start || !strchr(":]", end[-1]) ||
        (*start != '[' && start + strspn(start, "0123456789") != end - 1))
        return false;
    for (const char *at = start; at < end; at++)
        if (isdigit((unsigned char)*at) && (at == start || !isdigit((unsigned char)at[-1])))
            number = at;
    if (number)
        *rank = (uint32_t)strtoul(number, NULL, 10);
    return number != NULL;
}

/* The length of the name in "KeyError: 2" or "a.b.Timeout"; 0 for any other line. */
static size_t exception_name_length(const char *line)
{
    size_t length = 0;
    while (isalnum((unsigned char)line[length]) || line[length] == '_' || line[length] == '.')
        length++;
    const bool ends = !line[length] || text_starts_with(line + length, ": ");
    return ends && !isdigit((unsigned char)*line) ? length : 0;
}

static bool has_usual_name(const char *line)
{
    static const char *const endings[] = {"Error", "error", "Exception", "Exit", "Interrupt"};
    AUTO_FREE char *name = xstrndup(line, exception_name_length(line));
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (text_ends_with(name, endings[i]))
            return true;
    return false;
}

/* Other ranks print in between. So after a "File" line only its source and marks are taken, and
 * a line such as "Step: 4" ends the traceback only if no usual name of an exception follows. */
static string_list read_traceback(const string_list *lines, size_t first, size_t tag_length)
{
    string_list found = {0};
    const char *unusual = NULL;
    argv_add(&found, heading, NULL);
    for (size_t i = first + 1; i < lines->count; i++) {
        if (strncmp(lines->items[i], lines->items[first], tag_length) != 0)
            continue;
        const char *line = lines->items[i] + tag_length;
        if (text_starts_with(line, "  File \"") || text_starts_with(line, "  [Previous")) {
            argv_add(&found, line, NULL);
            unusual = NULL;
        } else if (found.count > 1 && !unusual && text_starts_with(line, "    ")) {
            argv_add(&found, line, NULL);
        } else if (found.count > 1 && has_usual_name(line)) {
            unusual = line;
            break;
        } else if (found.count > 1 && !unusual && exception_name_length(line)) {
            unusual = line;
        }
    }
    if (unusual)
        argv_add(&found, unusual, NULL);
    else
        string_list_free(&found);
    return found;
}

static string_list last_traceback(const string_list *lines, const struct rankset *ranks)
{
    for (size_t i = lines->count; i-- > 0;) {
        const char *line = lines->items[i], *at = strstr(line, heading);
        uint32_t rank;
        const bool is_tagged = at && read_tag(line, (size_t)(at - line), &rank);
        if (at && (!is_tagged || rankset_contains(ranks, rank)))
            return read_traceback(lines, i, is_tagged ? (size_t)(at - line) : 0);
    }
    return (string_list){0};
}

struct traceback logs_find_traceback(const struct session *session, const struct rankset *ranks)
{
    AUTO_ARRAY log_list logs = logs_choose(session, ranks, ranks);
    array_each (log, &logs) {
        AUTO_STRING_LIST lines = log_lines(session, *log);
        const string_list found = last_traceback(&lines, ranks);
        if (found.count)
            return (struct traceback){*log, found};
    }
    return (struct traceback){0};
}

char *traceback_place(const struct traceback *traceback)
{
    static const char before[] = "  File \"", after[] = "\", line ";
    for (size_t i = traceback->lines.count; i-- > 0;) {
        const char *line = traceback->lines.items[i], *end = strstr(line, after);
        if (!text_starts_with(line, before) || !end || end < line + strlen(before))
            continue;
        line += strlen(before);
        AUTO_FREE char *file = xstrndup(line, (size_t)(end - line));
        if (!python_file_is_installed(file))
            return xasprintf("%s:%lu", text_basename(file), strtoul(end + strlen(after), NULL, 10));
    }
    return NULL;
}
