#include "symbols/name.h"

#include "base/memory.h"
#include "base/text.h"
#include "symbols/object.h"

#include <ctype.h>
#include <dlfcn.h>
#include <pthread.h>

/* The demangler recurses and allocates on the stack in proportion to its input. */
enum { SYMBOL_LENGTH_MAX = 16384 };

typedef char *demangler(const char *symbol, char *buffer, size_t *length, int *status);
static demangler *demangle;

/* Loaded on first use, so that a C or Fortran job does not pay for libstdc++. */
static void load_demangler(void)
{
    static const char *const libraries[] = {"libstdc++.so.6", "libc++abi.so.1"};
    for (size_t i = 0; !demangle && i < COUNT_OF(libraries); i++) {
        void *library = dlopen(libraries[i], RTLD_LAZY | RTLD_LOCAL);
        if (library)
            demangle = (demangler *)dlsym(library, "__cxa_demangle");
    }
}

static bool is_word_character(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

static bool at_operator(const char *text, const char *at)
{
    return text_starts_with(at, "operator") && !is_word_character(at[strlen("operator")]) &&
           (at == text || !is_word_character(at[-1]));
}

/* Past an operator's name, whose brackets do not nest. */
static const char *skip_operator(const char *at)
{
    at += strlen("operator");
    if (text_starts_with(at, "()") || text_starts_with(at, "[]"))
        return at + 2;
    if (*at == ' ' || *at == '"')
        return at + strcspn(at, "(");
    at += strspn(at, "<>=!+-*/%^&|~,");
    return text_starts_with(at, " <") ? at + 1 : at;
}

/* Past the bracket that closes the one at `at`. Within parentheses, < and > may be comparisons. */
static const char *skip_group(const char *text, const char *at)
{
    int parentheses = 0;
    int others = 0;
    do {
        if (at_operator(text, at) && at[strlen("operator")] != ' ') {
            at = skip_operator(at);
            continue;
        }
        if (*at == '(' || *at == ')')
            parentheses += *at == '(' ? 1 : -1;
        else if (parentheses == 0 && (*at == '<' || *at == '{'))
            others++;
        else if (parentheses == 0 && (*at == '>' || *at == '}'))
            others--;
        at++;
    } while (*at && (parentheses > 0 || others > 0));
    return at;
}

static const char *skip_qualifiers(const char *at)
{
    static const char *const qualifiers[] = {" const", " volatile", " &&", " &"};
    for (size_t i = 0; i < COUNT_OF(qualifiers); i++)
        if (text_starts_with(at, qualifiers[i]) && !is_word_character(at[strlen(qualifiers[i])]))
            at += strlen(qualifiers[i]);
    return at;
}

/* The end of the piece of a name that starts at `at`. */
static const char *skip_piece(const char *text, const char *at)
{
    if (at_operator(text, at))
        return skip_operator(at);
    return strchr("<{(", *at) ? skip_group(text, at) : at + 1;
}

static void drop_abi_tags(char *text)
{
    for (char *tag = text; (tag = strstr(tag, "[abi:"));) {
        const char *end = strchr(tag, ']');
        if (!end)
            return;
        memmove(tag, end + 1, strlen(end));
    }
}

/* Without return type, parameters and ABI tags. It edits the demangled text. Never NULL. */
static char *name_from_signature(char *text)
{
    drop_abi_tags(text);
    struct buffer name = {0};
    for (const char *at = text; *at && *at != ')';) {
        if (*at == ' ' || text_starts_with(at, "(*") || text_starts_with(at, "(&")) {
            /* What came before was a return type, or words such as "non-virtual thunk to". */
            buffer_truncate(&name, 0);
            at += *at == ' ' ? 1 : 2;
        } else if (*at == '(' && !text_starts_with(at, "(anonymous namespace)")) {
            at = skip_qualifiers(skip_group(text, at));
        } else {
            const char *end = skip_piece(text, at);
            buffer_append(&name, at, (size_t)(end - at));
            at = end;
        }
    }
    if (name.length == 0)
        buffer_puts(&name, text);
    return buffer_take(&name);
}

/* NULL when it cannot be demangled. */
static char *cxx_name(const char *symbol)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_demangler);
    int status = 0;
    AUTO_FREE char *signature = NULL;
    if (demangle && strlen(symbol) <= SYMBOL_LENGTH_MAX)
        signature = demangle(symbol, NULL, NULL, &status);
    return signature ? name_from_signature(signature) : NULL;
}

/* Every Fortran compiler writes the programmer's names in lower case. */
static size_t identifier_length(const char *text)
{
    return strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789_$");
}

/* __MODULE_MOD_PROCEDURE, or __MODULE.SUBMODULE_MOD_PROCEDURE. */
static char *gnu_name(const char *symbol)
{
    const char *mark = strstr(symbol, "_MOD_");
    if (!mark || !islower((unsigned char)symbol[2]))
        return NULL;
    size_t length = (size_t)(mark - symbol) - 2;
    size_t module_length = strcspn(symbol + 2, ".");
    return xasprintf("%.*s::%s", (int)(module_length < length ? module_length : length), symbol + 2,
                     mark + strlen("_MOD_"));
}

/* _Q, then Module, Submodule, F (host) and Procedure, each a capital and a name. */
static char *flang_name(const char *symbol)
{
    AUTO_BUFFER name = {0};
    for (const char *at = symbol + 2; *at && strchr("MSFP", *at);) {
        char kind = *at++;
        size_t length = identifier_length(at);
        if (kind != 'S' && length > 0)
            buffer_printf(&name, "%.*s%s", (int)length, at, kind == 'P' ? "" : "::");
        at += length;
        if (kind == 'P' && length > 0 && !*at)
            return buffer_take(&name);
    }
    return NULL;
}

/* MODULE_mp_PROCEDURE_, HOST_IP_CONTAINED_, and both at once. */
static char *intel_name(const char *symbol)
{
    size_t length = strlen(symbol);
    if (!islower((unsigned char)symbol[0]) || symbol[length - 1] != '_')
        return NULL;
    const char *end = symbol + length - 1;
    AUTO_BUFFER name = {0};
    const char *at = symbol;
    const char *module_end = strstr(at, "_mp_");
    if (module_end && module_end + 4 < end) {
        buffer_printf(&name, "%.*s::", (int)(module_end - at), at);
        at = module_end + 4;
    }
    const char *host_end = strstr(at, "IP_");
    if (host_end && host_end > at && host_end + 3 < end) {
        buffer_printf(&name, "%.*s::", (int)(host_end - at) - (host_end[-1] == '_'), at);
        at = host_end + 3;
    }
    if (at == symbol || at[identifier_length(at)] != '\0')
        return NULL;
    buffer_append(&name, at, (size_t)(end - at));
    return buffer_take(&name);
}

/* `module::procedure`; NULL for other symbols. */
static char *fortran_name(const char *symbol)
{
    if (text_starts_with(symbol, "__"))
        return gnu_name(symbol);
    return text_starts_with(symbol, "_Q") ? flang_name(symbol) : intel_name(symbol);
}

/* Whether `symbol` is spelt like an external procedure: a name and one underscore. */
static bool fortran_is_external(const char *symbol)
{
    size_t length = identifier_length(symbol);
    return islower((unsigned char)symbol[0]) && !symbol[length] && symbol[length - 1] == '_' &&
           symbol[length - 2] != '_';
}

/* The classic Intel compilers write L_FUNCTION_LINE__par_regionN_M. Gives FUNCTION's length. */
static size_t intel_region_length(const char *symbol)
{
    const char *end = strstr(symbol, "__par_");
    if (!text_starts_with(symbol, "L_") || !end)
        return 0;
    const char *digits = end;
    while (digits > symbol + 3 && isdigit((unsigned char)digits[-1]))
        digits--;
    return digits < end && digits[-1] == '_' ? (size_t)(digits - 1 - (symbol + 2)) : 0;
}

bool name_is_region(const char *symbol)
{
    static const char *const marks[] = {"._omp_fn.", ".omp_outlined", ".omp_task_entry", ".omp_par",
                                        ".DIR.OMP."};
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (strstr(symbol, marks[i]))
            return true;
    return intel_region_length(symbol) > 0;
}

bool name_is_split_part(const char *symbol)
{
    return strstr(symbol, ".part.") || strstr(symbol, ".cold.");
}

static bool is_linker_spelling(const char *symbol)
{
    for (const unsigned char *c = (const unsigned char *)symbol; *c; c++)
        if (!isalnum(*c) && *c < 0x80 && !strchr("_.$@", *c))
            return false;
    return true;
}

/* No language here allows a dot in a name: what follows one is the compiler's (.isra.0, .cold). */
static char *without_suffixes(const char *symbol)
{
    size_t intel_length = intel_region_length(symbol);
    if (intel_length)
        return xstrndup(symbol + 2, intel_length);
    /* gfortran writes a submodule as __MODULE.SUBMODULE_MOD_PROCEDURE. */
    const char *from = text_starts_with(symbol, "__") ? strstr(symbol, "_MOD_") : NULL;
    if (!from)
        from = symbol + (symbol[0] != '\0');
    return xstrndup(symbol, (size_t)(from - symbol) + strcspn(from, ".@"));
}

char *name_from_symbol(const char *symbol)
{
    if (!is_linker_spelling(symbol))
        return xstrdup(symbol);
    if (symbol[0] == '.')
        return xstrdup(name_is_region(symbol) ? "(OpenMP region)" : symbol);
    AUTO_FREE char *bare = without_suffixes(symbol);
    char *name = text_starts_with(bare, "_Z") ? cxx_name(bare) : fortran_name(bare);
    return name ? name : xstrdup(bare);
}

char *name_from_text(const char *printed)
{
    if (is_linker_spelling(printed) || !strpbrk(printed, "(:<["))
        return name_from_symbol(printed);
    const char *clone = strstr(printed, " [clone ");
    AUTO_FREE char *signature =
        xstrndup(printed, clone ? (size_t)(clone - printed) : strlen(printed));
    return name_from_signature(signature);
}

static bool is_fortran_object(struct object *object)
{
    return object_needs(object, "libgfortran.") || object_needs(object, "libifcore") ||
           object_needs(object, "libflang") || object_needs(object, "libnvf.");
}

char *name_from_object_symbol(struct object *object, const char *symbol)
{
    char *name = name_from_symbol(symbol);
    if (object && fortran_is_external(name) && is_fortran_object(object))
        name[strlen(name) - 1] = '\0';
    return name;
}
