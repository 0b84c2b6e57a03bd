#include "cli/message.h"

#include "base/clock.h"
#include "base/text.h"

#include <unistd.h>

enum { PROGRESS_AFTER_MS = 300, PROGRESS_WIDTH = 79 };

static bool progress_is_shown;

void message(const char *format, ...)
{
    AUTO_BUFFER text = {0};
    buffer_puts(&text, "ranktree: ");
    buffer_print_arguments(&text, format);
    buffer_putc(&text, '\n');
    message_end_progress();
    fflush(stdout);
    text_print_lines(stderr, text.data);
}

void message_each(const string_list *lines)
{
    array_each (line, lines)
        message("%s", *line);
}

int message_error(const struct error *err)
{
    message("%s", err->message);
    return err->code == ERROR_USAGE ? EXIT_USAGE : EXIT_FAILED;
}

bool message_progress(const struct live_progress *progress, void *context)
{
    const int64_t *start_ms = context;
    if (clock_ms() - *start_ms < PROGRESS_AFTER_MS || !isatty(STDERR_FILENO))
        return true;
    AUTO_BUFFER text = {0};
    buffer_printf(&text, "ranktree: %s", live_phase_name(progress->phase));
    if (progress->hosts_asked > 1)
        buffer_printf(&text, ", %u of %u hosts answered", progress->hosts_answered,
                      progress->hosts_asked);
    if (progress->hosts_slow)
        buffer_printf(&text, ", %u slow host%s still at work", progress->hosts_slow,
                      text_plural(progress->hosts_slow));
    fprintf(stderr, "\r%-*s", PROGRESS_WIDTH, text.data);
    progress_is_shown = true;
    return true;
}

void message_end_progress(void)
{
    if (progress_is_shown)
        fprintf(stderr, "\r%*s\r", PROGRESS_WIDTH, "");
    progress_is_shown = false;
}
