#include "models/pattern.h"

#include "base/array.h"
#include "base/clock.h"

#include <ctype.h>
#include <string.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#define HEX_DIGITS "0123456789abcdefABCDEF"

/* About a millisecond of backtracking: far more than any real pattern needs for one name. */
enum { MATCH_STEP_LIMIT = 100000, MATCH_HEAP_LIMIT_KB = 8192 };

/* PCRE2 counts afresh at each place where a match may start, and one step may scan the whole
 * subject. So a brief match needs a short subject, and its steps shared out. */
enum { BRIEF_LENGTH = 256, BRIEF_STEP_LIMIT = MATCH_STEP_LIMIT / 2 };

enum { RUN_LIMIT_MS = 5000, CALLS_PER_CLOCK_READ = 32 };

struct pattern {
    char *text;
    pcre2_code *code;
    pcre2_match_context *limits;
};

/* A pattern in which the few spellings that Python's re and PCRE2 read differently are rewritten.
 */
struct translation {
    struct buffer text;
    id_array origins;    /* for each byte of text, where in the input it came from */
    bool ascii_only;     /* (?a) was given */
    const char *problem; /* static; set if the input has no equal in PCRE2 */
    size_t problem_at;
};

struct scanner {
    struct translation result;
    const char *start, *at;
};

/* Writes `text` for the next `consumed` bytes of the input. */
static void emit(struct scanner *scanner, const char *text, size_t length, size_t consumed)
{
    buffer_append(&scanner->result.text, text, length);
    for (size_t i = 0; i < length; i++)
        array_push(&scanner->result.origins,
                   (uint32_t)((size_t)(scanner->at - scanner->start) + (i < consumed ? i : 0)));
    scanner->at += consumed;
}

static void copy(struct scanner *scanner, size_t length)
{
    emit(scanner, scanner->at, length, length);
}

static void replace(struct scanner *scanner, size_t consumed, const char *text)
{
    emit(scanner, text, strlen(text), consumed);
}

static void refuse(struct scanner *scanner, const char *problem)
{
    scanner->result.problem = problem;
    scanner->result.problem_at = (size_t)(scanner->at - scanner->start);
}

static void scan_code_point(struct scanner *scanner, size_t digits)
{
    if (strspn(scanner->at + 2, HEX_DIGITS) < digits) {
        refuse(scanner, "\\u takes 4 hex digits and \\U takes 8");
        return;
    }
    AUTO_FREE char *text = xasprintf("\\x{%.*s}", (int)digits, scanner->at + 2);
    replace(scanner, 2 + digits, text);
}

static void scan_escape(struct scanner *scanner)
{
    const char letter = scanner->at[1];
    if (letter == 'Z')
        replace(scanner, 2, "\\z");
    else if (letter == 'v')
        replace(scanner, 2, "\\x0b");
    else if (letter == 'u' || letter == 'U')
        scan_code_point(scanner, letter == 'u' ? 4 : 8);
    else if (letter == 'N' && scanner->at[2] == '{')
        refuse(scanner, "\\N{NAME} is not supported; write the character itself, or \\uXXXX");
    else
        copy(scanner, letter ? 2 : 1);
}

/* Python has no [:alpha:]. Whoever wrote one meant the POSIX class or, as Python reads it, a few
 * letters: we cannot tell, so we ask. */
static bool is_posix_class(const char *at)
{
    const size_t name = at[1] == ':' ? strspn(at + 2, "^abcdefghijklmnopqrstuvwxyz") : 0;
    return name > 0 && strncmp(at + 2 + name, ":]", 2) == 0;
}

static void scan_set(struct scanner *scanner)
{
    copy(scanner, scanner->at[1] == '^' ? 2 : 1);
    if (*scanner->at == ']')
        copy(scanner, 1);
    while (*scanner->at && *scanner->at != ']' && !scanner->result.problem) {
        const char escaped[] = {'\\', *scanner->at, '\0'};
        if (*scanner->at == '\\')
            scan_escape(scanner);
        else if (*scanner->at == '[' && is_posix_class(scanner->at))
            refuse(scanner, "Python has no [:classes:]; write \\w, \\d, \\s or [a-zA-Z]");
        else if (strchr("[:.=", *scanner->at))
            replace(scanner, 1, escaped);
        else
            copy(scanner, 1);
    }
}

/* (?a) and (?u), alone or among other flags, choose what \w and its kin match. */
static void scan_flags(struct scanner *scanner)
{
    const size_t letters = strspn(scanner->at + 2, "aiLmsux");
    const char after = scanner->at[2 + letters];
    if (letters == 0 || !after || !strchr("):-", after)) {
        copy(scanner, 2);
        return;
    }
    if (memchr(scanner->at + 2, 'L', letters) ||
        (after != ')' && memchr(scanner->at + 2, 'a', letters))) {
        refuse(scanner, "the flags (?L) and (?a:...) are not supported; put (?a) at the start");
        return;
    }
    copy(scanner, 2);
    for (size_t i = 0; i < letters; i++) {
        scanner->result.ascii_only |= *scanner->at == 'a';
        if (*scanner->at == 'a' || *scanner->at == 'u')
            scanner->at++;
        else
            copy(scanner, 1);
    }
}

static bool is_open_lower_bound(const char *at)
{
    return at[0] == '{' && at[1] == ',' && at[2 + strspn(at + 2, "0123456789")] == '}';
}

static struct translation translate(const char *pattern)
{
    struct scanner scanner = {.start = pattern, .at = pattern};
    while (*scanner.at && !scanner.result.problem) {
        if (*scanner.at == '\\')
            scan_escape(&scanner);
        else if (*scanner.at == '[')
            scan_set(&scanner);
        else if (scanner.at[0] == '(' && scanner.at[1] == '?')
            scan_flags(&scanner);
        else if (scanner.at[0] == '(' && scanner.at[1] == '*') /* PCRE2's verbs can lift limits */
            refuse(&scanner, "* has nothing to repeat; write \\(\\* for these characters");
        else if (is_open_lower_bound(scanner.at))
            replace(&scanner, 1, "{0");
        else
            copy(&scanner, 1);
    }
    return scanner.result;
}

static void translation_free(struct translation *translation)
{
    buffer_free(&translation->text);
    array_free(&translation->origins);
}

static pcre2_code *compile(const char *text, bool case_sensitive, size_t *offset, struct error *err)
{
    __attribute__((cleanup(translation_free))) struct translation translated = translate(text);
    if (translated.problem) {
        *offset = translated.problem_at;
        error_set(err, ERROR_USAGE, "%s", translated.problem);
        return NULL;
    }
    uint32_t options = PCRE2_UTF | PCRE2_NEVER_BACKSLASH_C;
#ifdef PCRE2_MATCH_INVALID_UTF
    options |= PCRE2_MATCH_INVALID_UTF;
#endif
    options |= (case_sensitive ? 0 : PCRE2_CASELESS) | (translated.ascii_only ? 0 : PCRE2_UCP);
    int failure = 0;
    PCRE2_SIZE at = 0;
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)buffer_text(&translated.text),
                                     translated.text.length, options, &failure, &at, NULL);
    if (!code) {
        PCRE2_UCHAR message[256];
        pcre2_get_error_message(failure, message, sizeof message);
        *offset = at < translated.origins.count ? translated.origins.items[at] : strlen(text);
        error_set(err, ERROR_USAGE, "%s", (const char *)message);
    }
    return code;
}

struct pattern *pattern_compile(const char *text, bool case_sensitive, size_t *column,
                                struct error *err)
{
    size_t offset = 0;
    pcre2_code *code = compile(text, case_sensitive, &offset, err);
    if (!code) {
        if (column)
            *column = offset + 1;
        return NULL;
    }
    struct pattern *pattern = xmalloc(sizeof *pattern);
    *pattern = (struct pattern){xstrdup(text), code, pcre2_match_context_create(NULL)};
    if (pattern->limits) {
        pcre2_set_match_limit(pattern->limits, MATCH_STEP_LIMIT);
        pcre2_set_heap_limit(pattern->limits, MATCH_HEAP_LIMIT_KB);
    }
    return pattern;
}

bool pattern_has_capital(const char *text)
{
    bool has_capital = false;
    for (const char *at = text; *at; at++) {
        has_capital |= isupper((unsigned char)*at) != 0;
        at += at[0] == '\\' && at[1];
    }
    return has_capital;
}

struct pattern *pattern_compile_smart_case(const char *text, struct error *err)
{
    return pattern_compile(text, pattern_has_capital(text), NULL, err);
}

void pattern_destroy(struct pattern *pattern)
{
    if (!pattern)
        return;
    pcre2_match_context_free(pattern->limits);
    pcre2_code_free(pattern->code);
    free(pattern->text);
    free(pattern);
}

const char *pattern_text(const struct pattern *pattern)
{
    return pattern->text;
}

static enum match match_within(const struct pattern *pattern, const char *subject, size_t length,
                               pcre2_match_context *limits)
{
    pcre2_match_data *data = pcre2_match_data_create(1, NULL);
    const int result = pcre2_match(pattern->code, (PCRE2_SPTR)subject, length, 0, 0, data, limits);
    pcre2_match_data_free(data);
    if (result >= 0)
        return MATCH_YES;
    const bool ran_away = result == PCRE2_ERROR_MATCHLIMIT || result == PCRE2_ERROR_HEAPLIMIT ||
                          result == PCRE2_ERROR_DEPTHLIMIT;
    return ran_away ? MATCH_LIMIT : MATCH_NO;
}

enum match pattern_match(const struct pattern *pattern, const char *subject)
{
    return match_within(pattern, subject, strlen(subject), pattern->limits);
}

enum match pattern_match_briefly(const struct pattern *pattern, const char *subject)
{
    const size_t length = strlen(subject);
    pcre2_match_context *limits = length <= BRIEF_LENGTH ? pcre2_match_context_create(NULL) : NULL;
    if (!limits)
        return MATCH_LIMIT;
    pcre2_set_match_limit(limits, BRIEF_STEP_LIMIT / ((uint32_t)length + 1));
    const enum match result = match_within(pattern, subject, length, limits);
    pcre2_match_context_free(limits);
    return result;
}

/* Processor time, so that a busy machine does not turn a good pattern into a bad one. */
bool pattern_timer_is_up(struct pattern_timer *timer)
{
    if (timer->calls++ % CALLS_PER_CLOCK_READ)
        return false;
    if (!timer->deadline_ms)
        timer->deadline_ms = clock_thread_ms() + RUN_LIMIT_MS;
    return clock_thread_ms() > timer->deadline_ms;
}
