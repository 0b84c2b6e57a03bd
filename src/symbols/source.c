#include "symbols/source.h"

#include "base/text.h"
#include "runtimes/mpi_names.h"
#include "symbols/debug_info.h"
#include "symbols/die.h"
#include "symbols/name.h"

#include <dwarf.h>

enum { PARENTS_MAX = 32 };

static bool is_mangled(const char *symbol)
{
    return symbol && text_starts_with(symbol, "_Z");
}

static bool is_region(Dwarf_Die *function)
{
    const char *name = die_string(function, DW_AT_name);
    if (!name)
        name = die_linkage_name(function);
    return name && name_is_region(name);
}

static bool is_written_function(Dwarf_Die *function)
{
    return !is_region(function) && die_string(function, DW_AT_name);
}

static const char *scope_name(Dwarf_Die *scope)
{
    int tag = dwarf_tag(scope);
    if (tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine || is_region(scope))
        return NULL;
    const char *name = die_string(scope, DW_AT_name);
    if (name)
        return name;
    return tag == DW_TAG_namespace ? "(anonymous namespace)" : "{unnamed type}";
}

static bool is_lambda(Dwarf_Die *type, const char *method)
{
    return dwarf_tag(type) != DW_TAG_namespace && !die_string(type, DW_AT_name) &&
           text_starts_with(method, "operator()");
}

/* `module::host::procedure` or `ns::Class::method`, from the entries around the declaration. */
static char *qualified_name(Dwarf_Die *function)
{
    const char *own = die_string(function, DW_AT_name);
    if (!own)
        return NULL;
    Dwarf_Die declaration = die_declaration(function);
    Dwarf_Die parents[PARENTS_MAX];
    size_t count = die_parents(&declaration, parents, PARENTS_MAX);
    struct buffer name = {0};
    for (size_t i = 0; i < count; i++) {
        const char *linkage =
            dwarf_tag(&parents[i]) == DW_TAG_subprogram ? die_linkage_name(&parents[i]) : NULL;
        AUTO_FREE char *demangled = is_mangled(linkage) ? name_from_symbol(linkage) : NULL;
        const char *part = demangled ? demangled : scope_name(&parents[i]);
        if (demangled)
            buffer_truncate(&name, 0);
        if (i + 1 == count && is_lambda(&parents[i], own))
            part = "{lambda}";
        if (part)
            buffer_printf(&name, "%s::", part);
    }
    buffer_printf(&name, "%s", own);
    return buffer_take(&name);
}

static char *written_name(Dwarf_Die *function, const char *symbol)
{
    if (!symbol)
        symbol = die_linkage_name(function);
    Dwarf_Die unit = die_source_unit(function);
    char *name = NULL;
    if (unit_is_fortran(&unit) ||
        (unit_is_cxx(&unit) && !is_mangled(symbol) && !die_linkage_name(function)))
        name = qualified_name(function);
    if (name)
        return name;
    /* In C the symbol is the better name: a library's DWARF has __GI___poll where it says poll. */
    if (!symbol)
        symbol = die_string(function, DW_AT_name);
    return symbol ? name_from_symbol(symbol) : NULL;
}

/* GCC nests a region in its function. clang 14 leaves only the line on which the region starts. */
static bool region_owner(const struct debug_scopes *scopes, Dwarf_Die *region, Dwarf_Die *owner)
{
    Dwarf_Die declaration = die_declaration(region);
    Dwarf_Die parents[PARENTS_MAX];
    for (size_t i = die_parents(&declaration, parents, PARENTS_MAX); i > 0; i--) {
        *owner = parents[i - 1];
        if (dwarf_tag(owner) == DW_TAG_subprogram && is_written_function(owner))
            return true;
    }
    const char *file = die_file(region, DW_AT_decl_file);
    int line = 0;
    return file && dwarf_decl_line(region, &line) == 0 &&
           debug_info_function_before(scopes, file, line, is_written_function, owner);
}

static char *region_name(struct debug_scopes *scopes, Dwarf_Die *region, const char *symbol)
{
    if (!symbol)
        symbol = die_symbol(region);
    Dwarf_Die owner;
    Dwarf_Die unit = die_source_unit(region);
    bool symbol_tells = symbol[0] != '.' && !unit_is_fortran(&unit);
    if (!symbol_tells && region_owner(scopes, region, &owner))
        return written_name(&owner, NULL);
    return name_from_symbol(symbol);
}

/* Drops "./" and doubled slashes. ".." stays: it may follow a symbolic link. */
static char *tidy_path(char *path)
{
    char *to = path;
    for (const char *from = path; *from;) {
        bool at_start = to == path || to[-1] == '/';
        if (at_start && from[0] == '.' && from[1] == '/')
            from += 1 + strspn(from + 1, "/");
        else if (at_start && to != path && from[0] == '/')
            from++;
        else
            *to++ = *from++;
    }
    *to = '\0';
    return path;
}

/* `function` is NULL where DWARF describes none. */
static void set_function(struct session *session, struct debug_scopes *scopes, Dwarf_Die *function,
                         const char *symbol, struct frame *frame)
{
    bool region = function && is_region(function);
    AUTO_FREE char *name = NULL;
    if (mpi_canonical_name(symbol, NULL))
        name = xstrdup(symbol);
    else if (function)
        name = region ? region_name(scopes, function, symbol) : written_name(function, symbol);
    else if (symbol)
        name = name_from_symbol(symbol);
    frame->function = session_add_string(session, name);
    frame->flags |= region ? FRAME_REGION : 0;
}

static frame_id add_at_line(struct session *session, struct debug_scopes *scopes,
                            struct frame frame, const char *file, uint64_t line)
{
    const char *folder = die_string(&scopes->line_unit, DW_AT_comp_dir);
    if (file) {
        bool in_folder = file[0] != '/' && folder && folder[0] == '/';
        AUTO_FREE char *path = in_folder ? xasprintf("%s/%s", folder, file) : xstrdup(file);
        frame.file = session_add_string(session, tidy_path(path));
    }
    frame.line = (uint32_t)line;
    return session_add_frame(session, &frame);
}

static bool same_number(Dwarf_Die *die, unsigned attribute, unsigned other)
{
    uint64_t a = 0;
    uint64_t b = 0;
    return die_number(die, attribute, &a) == die_number(die, other, &b) && a == b;
}

bool source_scope_starts_frame(struct debug_scopes *scopes, size_t index)
{
    Dwarf_Die *scope = &scopes->scopes[index];
    if (index == 0 || dwarf_tag(scope) != DW_TAG_inlined_subroutine)
        return index == 0;
    while (index > 1 && dwarf_tag(&scopes->scopes[index - 1]) == DW_TAG_lexical_block)
        index--;
    Dwarf_Die *caller = &scopes->scopes[index - 1];
    /* clang wraps the body of a region in a second function. */
    if (is_region(scope) && is_region(caller))
        return false;
    /* A piece that GCC split off and inlined again looks like a call from the function's name. */
    return die_declaration(scope).addr != die_declaration(caller).addr ||
           !same_number(scope, DW_AT_call_line, DW_AT_decl_line) ||
           !same_number(scope, DW_AT_call_column, DW_AT_decl_column);
}

char *source_scope_function(struct debug_scopes *scopes, size_t index)
{
    Dwarf_Die *function = &scopes->scopes[index];
    return is_region(function) ? region_name(scopes, function, NULL) : written_name(function, NULL);
}

stack_id source_stack_at(struct session *session, struct object *object, uint64_t offset,
                         const char *symbol, struct frame address)
{
    struct debug_info *info = object_debug_info(object);
    struct debug_scopes scopes;
    if (!info || !debug_info_scopes(info, offset, &scopes))
        return 0;
    stack_id stack = 0;
    struct frame frame = address;
    set_function(session, &scopes, scopes.count ? scopes.scopes : NULL, symbol, &frame);
    for (size_t i = 1; i < scopes.count; i++) {
        Dwarf_Die *call = &scopes.scopes[i];
        if (!source_scope_starts_frame(&scopes, i))
            continue;
        uint64_t line = 0;
        die_number(call, DW_AT_call_line, &line);
        const char *file = die_file(call, DW_AT_call_file);
        stack = session_add_stack(session, stack, add_at_line(session, &scopes, frame, file, line));
        frame.flags = address.flags | FRAME_INLINED;
        set_function(session, &scopes, call, NULL, &frame);
    }
    Dwarf_Line *row = dwarf_getsrc_die(&scopes.line_unit, offset);
    int line = 0;
    const char *file = row && dwarf_lineno(row, &line) == 0 ? dwarf_linesrc(row, NULL, NULL) : NULL;
    frame_id last = add_at_line(session, &scopes, frame, file, line > 0 ? (uint64_t)line : 0);
    return session_add_stack(session, stack, last);
}
