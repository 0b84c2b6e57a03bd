/* Parameters and local variables of the application's frames, from DWARF. */
#include "collectors/collectors.h"

#include "base/intern.h"
#include "base/text.h"
#include "collectors/variables/value.h"
#include "runtimes/libraries.h"
#include "sampler/collector.h"
#include "sampler/unwind/unwind.h"
#include "symbols/die.h"
#include "symbols/source.h"

#include <ctype.h>
#include <dwarf.h>
#include <inttypes.h>

enum { CACHED_MAX = 1024, VARIABLES_PER_FRAME_MAX = 512, TYPE_DEPTH_MAX = 12 };
/* Of a deep recursion, the two ends are read. */
enum { INNERMOST_FRAMES = 48, OUTERMOST_FRAMES = 16 };

struct scope_variable {
    Dwarf_Die die;
    const char *name;
    const char *type_name;
    bool is_parameter;
    uint8_t inlined_below; /* as in struct variable_row */
};

/* The variables that are in scope at one instruction. */
struct scope {
    struct debug_scopes scopes;
    bool fortran;
    ARRAY(struct scope_variable) variables; /* in the order of their rows */
};

struct scope_cache {
    struct intern keys; /* of an object and an offset; id - 1 indexes `scopes` */
    ARRAY(struct scope *) scopes;
    struct intern type_names;
};

static void cache_destroy(void *slot)
{
    struct scope_cache *cache = slot;
    array_each (scope, &cache->scopes) {
        if (*scope)
            array_free(&(*scope)->variables);
        free(*scope);
    }
    array_free(&cache->scopes);
    intern_free(&cache->keys);
    intern_free(&cache->type_names);
    free(cache);
}

/* Every rank of a host shares it. It starts anew if running code has made it large. */
static struct scope_cache *scope_cache_of(struct process *process)
{
    struct scope_cache *cache = process_host_slot(process, &variables_collector);
    if (!cache || cache->scopes.count > CACHED_MAX) {
        cache = xcalloc(1, sizeof *cache);
        process_set_host_slot(process, &variables_collector, cache, cache_destroy);
    }
    return cache;
}

static void append_dimensions(struct buffer *out, Dwarf_Die *array, bool fortran)
{
    unsigned count = 0;
    die_each_child (range, array) {
        uint64_t bound = 0;
        if (fortran)
            buffer_puts(out, count++ ? ",:" : "(:");
        else if (die_number(&range, DW_AT_count, &bound))
            buffer_printf(out, "[%" PRIu64 "]", bound);
        else if (die_number(&range, DW_AT_upper_bound, &bound))
            buffer_printf(out, "[%" PRIu64 "]", bound + 1);
        else
            buffer_puts(out, "[]");
    }
    if (fortran)
        buffer_putc(out, ')');
}

static const char *const unnamed_types[] = {
    [DW_TAG_string_type] = "character",
    [DW_TAG_subroutine_type] = "function",
    [DW_TAG_enumeration_type] = "enum",
    [DW_TAG_union_type] = "union",
};

/* The declared type of a variable, about as its language writes it. */
static void append_type_name(struct buffer *out, Dwarf_Die *holder, bool fortran, unsigned depth)
{
    Dwarf_Die type;
    if (depth > TYPE_DEPTH_MAX || !die_follow(holder, DW_AT_type, &type)) {
        buffer_puts(out, "void");
        return;
    }
    int tag = dwarf_tag(&type);
    const char *name = dwarf_diename(&type);
    bool reference = tag == DW_TAG_reference_type || tag == DW_TAG_rvalue_reference_type;
    bool derived = reference || tag == DW_TAG_pointer_type || tag == DW_TAG_array_type ||
                   tag == DW_TAG_const_type || tag == DW_TAG_volatile_type ||
                   tag == DW_TAG_restrict_type || tag == DW_TAG_atomic_type;
    if (!name && (size_t)tag < COUNT_OF(unnamed_types))
        name = unnamed_types[tag];
    if (name || !derived) {
        buffer_puts(out, name ? name : "struct");
        return;
    }
    append_type_name(out, &type, fortran, depth + 1);
    if (tag == DW_TAG_array_type)
        append_dimensions(out, &type, fortran);
    else if (!fortran && (reference || tag == DW_TAG_pointer_type))
        buffer_printf(out, "%s%c", text_ends_with(buffer_text(out), "*") ? "" : " ",
                      reference ? '&' : '*');
}

/* The name of a variable that the programmer declared here, else NULL. */
static const char *declared_name(Dwarf_Die *die)
{
    const char *name = die_string(die, DW_AT_name);
    if (!name || dwarf_hasattr(die, DW_AT_declaration) || die_flag(die, DW_AT_external))
        return NULL;
    /* `this`, captures and gfortran's assumed-shape dummies are marked as the compiler's too. */
    bool spelt_by_hand = isalpha((unsigned char)name[0]) && !strpbrk(name, ".@");
    return spelt_by_hand || !die_flag(die, DW_AT_artificial) ? name : NULL;
}

/* The variables of one logical frame, which start at `first` in the scope's list. */
struct frame_list {
    struct scope *scope;
    size_t first;
    uint8_t inlined_below;
};

static void add_children(const struct frame_list *list, Dwarf_Die *parent, int tag)
{
    struct scope *scope = list->scope;
    die_each_child (die, parent) {
        const char *name = dwarf_tag(&die) == tag ? declared_name(&die) : NULL;
        if (!name)
            continue;
        size_t at = list->first;
        while (at < scope->variables.count && !text_equal(scope->variables.items[at].name, name))
            at++;
        if (at < scope->variables.count)
            scope->variables.items[at].die = die;
        else if (at - list->first < VARIABLES_PER_FRAME_MAX)
            array_push(&scope->variables,
                       (struct scope_variable){die, name, NULL, tag == DW_TAG_formal_parameter,
                                               list->inlined_below});
    }
}

/*
 * A variable of which nothing is left may appear only in the abstract copy of its scope, so that
 * copy comes first and gives the order. An inner block's variable hides an outer one of its name.
 */
static void add_frame(const struct frame_list *list, size_t first_scope, size_t end_scope)
{
    static const int tags[] = {DW_TAG_formal_parameter, DW_TAG_variable};
    for (size_t t = 0; t < COUNT_OF(tags); t++) {
        for (size_t i = first_scope; i < end_scope; i++) {
            Dwarf_Die *block = &list->scope->scopes.scopes[i];
            Dwarf_Die origin;
            if (die_follow(block, DW_AT_abstract_origin, &origin) && !die_has_code(&origin))
                add_children(list, &origin, tags[t]);
            add_children(list, block, tags[t]);
        }
    }
}

/* gfortran writes a `main` that calls the program, and describes its C arguments wrongly. */
static bool is_start_up(Dwarf_Die *function)
{
    const char *name = die_string(function, DW_AT_name);
    return name && text_equal(name, "main") && !die_flag(function, DW_AT_main_subprogram);
}

static struct scope *scope_create(struct intern *type_names, struct object *object, uint64_t offset)
{
    struct debug_info *info = object_debug_info(object);
    struct scope *scope = xcalloc(1, sizeof *scope);
    if (!info || !debug_info_scopes(info, offset, &scope->scopes) || scope->scopes.count == 0) {
        free(scope);
        return NULL;
    }
    Dwarf_Die unit = die_source_unit(&scope->scopes.scopes[0]);
    scope->fortran = unit_is_fortran(&unit);
    struct frame_list list = {.scope = scope};
    for (size_t end = scope->scopes.count, i = end; i-- > 0;) {
        if (!source_scope_starts_frame(&scope->scopes, i))
            continue;
        list.first = scope->variables.count;
        if (!scope->fortran || !is_start_up(&scope->scopes.scopes[i]))
            add_frame(&list, i, end);
        list.inlined_below++;
        end = i;
    }
    array_each (variable, &scope->variables) {
        AUTO_BUFFER name = {0};
        append_type_name(&name, &variable->die, scope->fortran, 0);
        variable->type_name =
            intern_bytes(type_names, intern_add(type_names, name.data, name.length));
    }
    return scope;
}

/* NULL when no debug information describes a function there. */
static struct scope *scope_at(struct scope_cache *cache, const struct native_frame *frame)
{
    uint64_t offset = frame->lookup_pc - frame->module->bias;
    uint64_t key[] = {(uintptr_t)frame->module->object, offset};
    uint32_t id = intern_add(&cache->keys, key, sizeof key);
    if (id > cache->scopes.count)
        array_push(&cache->scopes, scope_create(&cache->type_names, frame->module->object, offset));
    return cache->scopes.items[id - 1];
}

struct chosen_frame {
    struct debug_frame debug;
    struct scope *scope;
};

static size_t choose_frames(const struct snapshot *snapshot, const stack_id *stacks,
                            struct chosen_frame *chosen)
{
    struct scope_cache *cache = scope_cache_of(snapshot->process);
    size_t count = 0;
    struct frame_cursor cursor = {0};
    for (size_t i = 0; i < snapshot->frame_count; i++) {
        const struct native_frame *frame = &snapshot->frames[i];
        if (!stacks[i] ||
            (count >= INNERMOST_FRAMES && snapshot->frame_count - i > OUTERMOST_FRAMES) ||
            !frame->module || !frame->module->object ||
            runtime_of_file(frame->module->path)->role != ROLE_APPLICATION)
            continue;
        struct scope *scope = scope_at(cache, frame);
        if (!scope)
            continue;
        struct chosen_frame *next = &chosen[count++];
        *next = (struct chosen_frame){
            {.snapshot = snapshot, .native = frame, .scopes = &scope->scopes}, scope};
        frame_cursor_registers(&cursor, snapshot, i, &next->debug.registers);
        if (count > 1 && next[-1].debug.native == frame - 1)
            next[-1].debug.caller = &next->debug;
    }
    return count;
}

static void add_rows(struct session *session, const struct chosen_frame *frame, stack_id stack)
{
    const struct snapshot *snapshot = frame->debug.snapshot;
    array_each (variable, &frame->scope->variables) {
        struct value_writer writer = {.frame = &frame->debug, .fortran = frame->scope->fortran};
        value_write_variable(&writer, &variable->die, variable->is_parameter);
        struct variable_row row = {
            .rank = process_rank(snapshot->process),
            .tid = (uint32_t)snapshot->tid,
            .stack = stack,
            .name = session_add_string(session, variable->name),
            .type = session_add_string(session, variable->type_name),
            .value = session_add_string(session, buffer_text(&writer.text)),
            .number = writer.number,
            .kind = (uint8_t)writer.kind,
            .is_parameter = variable->is_parameter,
            .has_nan = writer.has_nan,
            .inlined_below = variable->inlined_below,
        };
        array_push(&session_last_sample(session)->variables, row);
        buffer_free(&writer.text);
    }
}

/* The stack is read from the snapshot's copy, and other memory as it is now. */
static void describe_thread(struct collection *collection, const struct snapshot *snapshot,
                            const stack_id *stacks, struct thread_row *row)
{
    (void)row;
    struct chosen_frame chosen[INNERMOST_FRAMES + OUTERMOST_FRAMES];
    size_t count = choose_frames(snapshot, stacks, chosen);
    for (size_t i = 0; i < count; i++)
        add_rows(collection->session, &chosen[i],
                 stacks[chosen[i].debug.native - snapshot->frames]);
}

const struct collector variables_collector = {
    .contents = SAMPLE_VARIABLES,
    .registers = NEEDS_ALL_REGISTERS,
    .describe_thread = describe_thread,
};
