/* The part of a report that quotes the job's output. */
#include "base/text.h"
#include "formats/table.h"
#include "formats/text.h"
#include "session/logs.h"

enum {
    LISTED_LOGS = 3,
    QUOTED_LINES = 3,
    QUOTED_AFTER_LEAVING = 10, /* the last words of a rank are a whole message */
    TRACEBACK_LINES = 24,
    LINE_WIDTH = 200,
};

static void quote_last(FILE *out, const string_list *lines, size_t most)
{
    for (size_t i = lines->count > most ? lines->count - most : 0; i < lines->count; i++) {
        AUTO_BUFFER line = {0};
        text_append_fitted(&line, lines->items[i], LINE_WIDTH);
        fprintf(out, "  |%s%s\n", line.length ? " " : "", buffer_text(&line));
    }
}

void logs_text_write(FILE *out, const struct session *session, const struct diagnosis *diagnosis,
                     const struct rankset *ranks)
{
    AUTO_ARRAY log_list logs = logs_choose(session, ranks, &diagnosis->suspects);
    const bool has_left = diagnosis->cause == CAUSE_LEFT;
    struct traceback traceback = {0};
    if (has_left)
        traceback = logs_find_traceback(session, &diagnosis->suspects);
    while (logs.count > 1 && (*array_last(&logs))->state == LOG_READ && !(*array_last(&logs))->tail)
        logs.count--;
    for (size_t i = LISTED_LOGS; i < logs.count; i++)
        if (logs.items[i] == traceback.log)
            logs.items[LISTED_LOGS - 1] = traceback.log;
    for (size_t i = 0; i < logs.count && i < LISTED_LOGS; i++) {
        AUTO_BUFFER heading = {0};
        AUTO_STRING_LIST lines = log_lines(session, logs.items[i]);
        const bool has_traceback = logs.items[i] == traceback.log;
        if (i > 0 && logs.items[i]->tail == logs.items[i - 1]->tail) /* as tee leaves them */
            string_list_free(&lines);
        log_describe(&heading, session, logs.items[i]);
        fputs(i == 0 ? "\n" : "", out);
        print_safe_line(out, "Output: %s%s", heading.data,
                        has_traceback ? ". Its last traceback:"
                        : lines.count ? ":"
                                      : ".");
        if (has_traceback)
            quote_last(out, &traceback.lines, TRACEBACK_LINES);
        else
            quote_last(out, &lines,
                       has_left && !traceback.log ? QUOTED_AFTER_LEAVING : QUOTED_LINES);
    }
    if (logs.count > LISTED_LOGS)
        fprintf(out, "Output: %zu more file%s; --ranks chooses, and --format json has all.\n",
                logs.count - LISTED_LOGS, text_plural(logs.count - LISTED_LOGS));
    string_list_free(&traceback.lines);
}
