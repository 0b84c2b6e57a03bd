/* The values that the request names. Each scope that has the name answers; the front end chooses.
 */
#include "collectors/collectors.h"

#include "base/clock.h"
#include "base/text.h"
#include "collectors/variables/near_names.h"
#include "collectors/variables/python_frames.h"
#include "collectors/variables/statics.h"
#include "sampler/collector.h"

enum {
    /* For reading the debug information of other files: in all, and for a name that is found. */
    SEARCH_MS = 3000,
    FURTHER_SEARCH_MS = 200,
    SCOPES_MAX = 12,
    RANKS_WITH_SUGGESTIONS = 8,
    VARIABLES_OPENED_MAX = 300,
};

struct wanted_name {
    string_id text;
    struct value_path path;
    unsigned misses;
};

struct wanted_names {
    ARRAY(struct wanted_name) list;
    int64_t start_ms; /* of the first search; 0 before that */
};

/* One wanted name, in one thread. */
struct search {
    struct collection *collection;
    const struct snapshot *snapshot;
    const struct value_path *path;
    string_id query; /* as it was typed */
    int64_t deadline_ms;
    struct intern seen; /* of scopes and names: many files may describe one variable */
    size_t first_row;
    bool is_whole;
    struct near_names *near; /* NULL unless those are sought */
    unsigned opened;         /* variables whose members were considered for that */
    char *deepest;           /* the longest part of the path that exists, if the rest does not */
};

/* A value on the way along the path. */
struct walk {
    struct search *search;
    const struct variable *variable;
    const char *spelling;
    size_t step; /* the next to take */
    bool is_taken;
};

static size_t rows_added(const struct search *search)
{
    return search->collection->sample->answers.count - search->first_row;
}

static struct variable_row *add_row(const struct walk *walk, const struct value *value)
{
    const struct search *search = walk->search;
    struct variable_row row = value_row(search->collection->session, search->snapshot,
                                        walk->variable, walk->spelling, value);
    row.query = search->query;
    return array_push(&search->collection->sample->answers, row);
}

static bool fits(const struct value_path *path, size_t step, const char *name, bool ignores_case)
{
    const char *wanted = path->steps.items[step].name;
    const size_t length = strlen(wanted) + !(path->is_pattern && step + 1 == path->steps.count);
    return (ignores_case ? strncasecmp : strncmp)(name, wanted, length) == 0;
}

static void follow(struct walk walk, const struct value *value);

static bool take_part(void *context, const struct part *part)
{
    struct walk *walk = context;
    struct search *search = walk->search;
    const struct value_path *path = search->path;
    const char *wanted = path->steps.items[walk->step].name;
    const bool lists = path->is_pattern && walk->step + 1 == path->steps.count;
    if (wanted && !fits(path, walk->step, part->name, part->ignores_case))
        return true;
    if (lists && !*wanted && part->is_inherited)
        return true;
    AUTO_FREE char *spelling = xasprintf("%s%s%s", walk->spelling, part->joint, part->name);
    follow((struct walk){search, walk->variable, spelling, walk->step + 1, false}, &part->value);
    walk->is_taken = true;
    return lists && rows_added(search) < PATTERN_MATCHES_MAX;
}

static bool consider_part(void *context, const struct part *part)
{
    const struct walk *walk = context;
    AUTO_FREE char *before = xasprintf("%s%s", walk->spelling, part->joint);
    near_names_consider(walk->search->near, walk->search->path->steps.items[walk->step].name,
                        before, part->name);
    return true;
}

static void follow(struct walk walk, const struct value *value)
{
    struct search *search = walk.search;
    if (walk.step == search->path->steps.count) {
        add_row(&walk, value);
        return;
    }
    const struct path_step *step = &search->path->steps.items[walk.step];
    struct part_visitor visitor = {take_part, &walk, search->deadline_ms};
    const char *trouble = step->name ? value->language->each_part(value, &visitor)
                                     : value->language->element(value, step, &visitor);
    if (trouble) {
        struct variable_row *row = add_row(&walk, NULL);
        row->kind = VALUE_UNAVAILABLE;
        row->value = session_add_string(search->collection->session, trouble);
    } else if (!walk.is_taken && search->near && step->name) {
        visitor.visit = consider_part;
        value->language->each_part(value, &visitor);
        if (!search->deepest || strlen(walk.spelling) > strlen(search->deepest)) {
            free(search->deepest);
            search->deepest = xstrdup(walk.spelling);
        }
    }
}

static bool is_named(const struct search *search, const char *scope, const char *name,
                     bool ignores_case)
{
    return fits(search->path, 0, name, ignores_case) &&
           value_path_allows_scope(search->path, scope, ignores_case);
}

/* In a method, a member needs no `this->`. */
static bool is_object_of_method(const struct search *search, const char *scope, const char *name)
{
    return text_equal(name, "this") && !search->path->is_pattern &&
           value_path_allows_scope(search->path, scope, false);
}

static bool wants(void *context, const char *scope, const char *name, bool ignores_case)
{
    struct search *search = context;
    const struct value_path *path = search->path;
    if (rows_added(search) >= (path->is_pattern ? PATTERN_MATCHES_MAX : SCOPES_MAX))
        return false;
    if (is_named(search, scope, name, ignores_case) || is_object_of_method(search, scope, name))
        return true;
    if (!search->near || search->deepest)
        return false;
    AUTO_FREE char *before = fits(path, 0, name, ignores_case) ? xasprintf("%s::", scope) : NULL;
    near_names_consider(search->near, path->steps.items[0].name, before ? before : "", name);
    return path->steps.count == 1 && search->opened++ < VARIABLES_OPENED_MAX;
}

static void take(void *context, const struct variable *variable)
{
    struct search *search = context;
    const struct value *value = &variable->value;
    /* Each call of a recursion has its own variables, and the screen may ask about any. */
    AUTO_FREE char *key = xasprintf("%u %s %s", variable->stack, variable->scope, variable->name);
    if (intern_find(&search->seen, key, strlen(key)))
        return;
    intern_add(&search->seen, key, strlen(key));
    struct walk walk = {search, variable, variable->name, 1, false};
    if (is_named(search, variable->scope, variable->name,
                 value->language == &native_language && value->native.fortran)) {
        follow(walk, value);
        return;
    }
    walk.step = 0;
    if (is_object_of_method(search, variable->scope, variable->name))
        value->language->each_part(value,
                                   &(struct part_visitor){take_part, &walk, search->deadline_ms});
    if (search->near)
        value->language->each_part(value, &(struct part_visitor){consider_part, &walk, 0});
}

static bool holds_frame(const struct chosen_frames *chosen, const struct loaded_module *module)
{
    for (size_t i = 0; i < chosen->count; i++)
        if (chosen->items[i].debug.native->module->object == module->object)
            return true;
    return false;
}

/* The program and the libraries on the path come first. Others are searched only for a name that
 * those lack, since every file must be opened for it. */
static void search_modules(struct search *search, const struct chosen_frames *chosen,
                           const struct variable_visitor *visitor)
{
    const int64_t brief_ms = search->deadline_ms - SEARCH_MS + FURTHER_SEARCH_MS;
    size_t count = 0;
    const struct loaded_module *const *modules = process_modules(search->snapshot->process, &count);
    for (int pass = 0; pass < 2 && (pass == 0 || rows_added(search) == 0); pass++) {
        for (size_t i = 0; i < count; i++) {
            const bool is_near = modules[i]->is_executable || holds_frame(chosen, modules[i]);
            if (is_near == (pass == 0) && module_is_application(modules[i]))
                search->is_whole &= statics_each_in_module(
                    search->snapshot, modules[i],
                    rows_added(search) ? brief_ms : search->deadline_ms, visitor);
        }
    }
}

static void search_thread(struct search *search, const struct chosen_frames *chosen, stack_id stack)
{
    const struct variable_visitor visitor = {wants, take, search};
    python_each_variable(search->snapshot, search->collection->session, stack,
                         search->path->is_pattern && search->path->steps.count == 1 ? PYTHON_LISTED
                                                                                    : PYTHON_ALL,
                         &visitor);
    frames_each_variable(chosen, &visitor);
    statics_each_visible(chosen, search->deadline_ms, &visitor);
    if (search->snapshot->is_main)
        search_modules(search, chosen, &visitor);
    intern_free(&search->seen);
}

static void add_refusal(struct search *search, const struct chosen_frames *chosen, stack_id stack,
                        struct wanted_name *wanted)
{
    struct near_names near = {0};
    if (wanted->misses++ < RANKS_WITH_SUGGESTIONS) {
        search->near = &near;
        search_thread(search, chosen, stack);
    }
    AUTO_BUFFER text = {0};
    if (search->deepest)
        buffer_printf(&text, "%s has no such member", search->deepest);
    else
        buffer_puts(&text, search->is_whole ? "no variable has this name"
                                            : "not found in the files that there was time to read");
    const size_t suggested = near_names_append(&text, &near, search->deepest);
    array_push(&search->collection->sample->answers,
               (struct variable_row){
                   .rank = process_rank(search->snapshot->process),
                   .query = wanted->text,
                   .value = session_add_string(search->collection->session, buffer_text(&text)),
                   .kind = VALUE_UNKNOWN_NAME,
                   .number = suggested + (search->deepest != NULL)});
    near_names_free(&near);
    free(search->deepest);
}

static void describe_thread(struct collection *collection, const struct snapshot *snapshot,
                            const stack_id *stacks, struct thread_row *row)
{
    struct wanted_names *names = collection->state;
    if (!names->start_ms)
        names->start_ms = clock_ms();
    struct chosen_frames chosen;
    frames_choose(&chosen, snapshot, stacks, NULL);
    array_each (wanted, &names->list) {
        struct search search = {.collection = collection,
                                .snapshot = snapshot,
                                .path = &wanted->path,
                                .query = wanted->text,
                                .deadline_ms = names->start_ms + SEARCH_MS,
                                .first_row = collection->sample->answers.count,
                                .is_whole = true};
        search_thread(&search, &chosen, row->stack);
        if (rows_added(&search) == 0 && snapshot->is_main)
            add_refusal(&search, &chosen, row->stack, wanted);
    }
}

static void begin(struct collection *collection)
{
    struct wanted_names *names = collection->state = xcalloc(1, sizeof *names);
    array_each (name, &collection->request->names) {
        struct wanted_name wanted = {.text = session_add_string(collection->session, *name)};
        if (value_path_parse(*name, &wanted.path, NULL))
            array_push(&names->list, wanted);
        else
            value_path_free(&wanted.path);
    }
}

static void finish(struct collection *collection)
{
    struct wanted_names *names = collection->state;
    array_each (wanted, &names->list)
        value_path_free(&wanted->path);
    array_free(&names->list);
    free(names);
}

const struct collector answers_collector = {
    .contents = SAMPLE_ANSWERS,
    .registers = NEEDS_ALL_REGISTERS,
    .begin = begin,
    .describe_thread = describe_thread,
    .finish = finish,
};
