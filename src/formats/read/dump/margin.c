/* Learns and strips the text that stands before a dump's frames. */
#include "base/intern.h"
#include "base/text.h"
#include "formats/read/dump/dump.h"
#include "formats/read/dump/patterns.h"

#include <ctype.h>

enum { SURVEY_BYTES = 1 << 20, SURVEY_FRAMES = 200, LEAST_FRAMES = 3, MARGIN_MAX_BYTES = 200 };

static const char digits[] = "0123456789";
static const char blanks[] = " \t";

static const char *after_quoting(const char *text)
{
    struct line_match match;
    return dump_match(PATTERN_QUOTING, text, &match) ? match.end : text;
}

static const char *after_prefixes(const char *text)
{
    struct line_match match;
    const char *rest = text;
    if (dump_match(PATTERN_HOST_PREFIX, text, &match))
        rest = match.end + strspn(match.end, blanks);
    if (dump_match(PATTERN_RANK_PREFIX, text, &match) ||
        dump_match(PATTERN_RANK_PREFIX, rest, &match))
        rest = match.end + strspn(match.end, blanks);
    return rest;
}

/* NULL if the text does not start with the shape. */
static const char *after_shape(const char *text, const char *shape)
{
    for (; *shape; shape++) {
        const size_t length = *shape == '0' ? strspn(text, digits) : *shape == *text;
        if (length == 0)
            return NULL;
        text += length + strspn(text + length, blanks);
    }
    return text;
}

static void copy_without_noise(const char *line, struct buffer *clean)
{
    struct line_match match;
    buffer_truncate(clean, 0);
    for (; strpbrk(line, "\x1b\xc2\xef-") && dump_match(PATTERN_NOISE, line, &match);
         line = match.end) {
        buffer_append(clean, line, (size_t)(match.groups[1].start - line));
        if (*match.groups[1].start == '\xc2')
            buffer_putc(clean, ' ');
    }
    buffer_append(clean, line, strlen(line) + 1);
}

const char *margin_strip(struct margin *margin, const char *line)
{
    copy_without_noise(line, &margin->line);
    const char *text = after_quoting(text_trim(margin->line.data));
    const size_t number = margin->counts_lines ? strspn(text, digits) : 0;
    if (number > 0 && text[number])
        text = after_quoting(text + number + 1);
    if (margin->shape.length == 0)
        return text;
    const char *start = after_prefixes(text);
    const char *end = after_shape(start, margin->shape.data);
    if (!end)
        return text;
    end = after_quoting(end);
    memmove(margin->line.data + (start - margin->line.data), end, strlen(end) + 1);
    return text;
}

struct survey {
    struct intern shapes;
    uint32_t votes[SURVEY_FRAMES + 1]; /* by the id of the shape */
    uint32_t winner;
    uint32_t frames;
    uint64_t last_number; /* at the start of the last frame's line */
    uint32_t rising;      /* frames whose line starts with a higher number than the one before */
    bool has_callers;     /* many ranks' first frames in a row have rising numbers too */
};

/* Where the margin ends: at the first word from which the line reads as a frame. NULL if none. */
static const char *find_frame(const char *text, bool may_have_prefix)
{
    for (const char *at = text; *at && at < text + MARGIN_MAX_BYTES; at++) {
        const bool starts_word = at == text || *at == '#' || isblank((unsigned char)at[-1]);
        if (!starts_word)
            continue;
        const char *rest = after_quoting(at);
        rest = may_have_prefix ? after_prefixes(rest) : rest;
        if (frame_text_is_start(rest) || trace_is_frame(rest))
            return at;
    }
    return NULL;
}

static void survey_line(struct survey *survey, const char *text)
{
    const char *start = after_prefixes(text);
    const char *end = find_frame(start, start == text);
    if (!end)
        return;
    AUTO_BUFFER shape = {0};
    for (const char *at = start; at < end; at++)
        if (isdigit((unsigned char)*at) ? !isdigit((unsigned char)at[1]) : !strchr(blanks, *at))
            buffer_putc(&shape, isdigit((unsigned char)*at) ? '0' : *at);
    const uint32_t id = intern_add(&survey->shapes, buffer_text(&shape), shape.length + 1);
    if (++survey->votes[id] > survey->votes[survey->winner])
        survey->winner = id;
    survey->frames++;
    const uint64_t number = strtoull(text, NULL, 10);
    survey->rising += start > text && number > survey->last_number;
    survey->last_number = number;
    survey->has_callers |= strstr(end, "#1 ") != NULL;
}

struct margin margin_learn(struct input *in)
{
    struct margin margin = {0};
    struct survey survey = {0};
    const size_t length = input_want(in, SURVEY_BYTES);
    AUTO_FREE char *head = xstrndup(input_at(in), length < SURVEY_BYTES ? length : SURVEY_BYTES);
    for (char *rest = head; rest && survey.frames < SURVEY_FRAMES;) {
        const char *line = strsep(&rest, "\r\n");
        if (strchr(line, '#') || strstr(line, "File \"") || strstr(line, "[0x") ||
            strstr(line, " 0000"))
            survey_line(&survey, margin_strip(&margin, line));
    }
    if (survey.frames >= LEAST_FRAMES) {
        margin.counts_lines = survey.rising == survey.frames && survey.has_callers;
        /* Output that lacks a newline stands before a few frames; a margin, before nearly all. */
        if (survey.votes[survey.winner] * 4 > survey.frames * 3)
            buffer_puts(&margin.shape, intern_bytes(&survey.shapes, survey.winner));
    }
    intern_free(&survey.shapes);
    return margin;
}

void margin_free(struct margin *margin)
{
    buffer_free(&margin->shape);
    buffer_free(&margin->line);
}
