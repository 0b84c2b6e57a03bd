/*
 * The integers and truth values in reach of each main thread, so that the verdict can say what
 * differs about a suspect. Nobody has asked for them, so they are read while an observation waits
 * for its snapshots, stop no thread, and are dropped where they would take long.
 */
#include "collectors/collectors.h"

#include "arch/abi.h"
#include "base/clock.h"
#include "collectors/python/repr.h"
#include "collectors/variables/assignment.h"
#include "collectors/variables/counter_plan.h"
#include "collectors/variables/python_frames.h"
#include "collectors/variables/statics.h"
#include "collectors/variables/writer.h"
#include "sampler/collector.h"
#include "symbols/arithmetic.h"
#include "symbols/object.h"

enum {
    /* An early round reads one rank, which prepares the debug information for the last. */
    REHEARSAL_ROUND = 3,
    COUNTERS_PER_RANK = 2000,
    VALUES_PER_COUNTER = 8, /* with more on one host, the ranks cannot be said to agree */
    CACHED_PAGES = 8,
};

struct counter_value {
    uint64_t number;
    string_id text;
    uint8_t kind;
    struct rankset ranks;
};

struct counter {
    string_id scope, name;
    uint32_t turn; /* the last in which it was read */
    ARRAY(struct counter_value) values;
};

struct page {
    uint64_t address;
    unsigned char bytes[SMALLEST_PAGE];
};

struct survey {
    struct collection *collection;
    ARRAY(struct counter) counters;
    ARRAY(counter_plan) plans;
    /* These hold an index plus one. */
    struct map counter_by_name, plan_by_variable;

    int64_t share_ms;    /* of the observation, for one round */
    int64_t deadline_ms; /* for seeking modules in this round; 0 until the first is sought */

    /* Of the rank whose turn it is. */
    const struct snapshot *snapshot;
    uint32_t turn;
    size_t room;
    bool is_rehearsal;
    struct page pages[CACHED_PAGES];
};

static uint32_t counter_number(struct survey *survey, const char *scope, const char *name,
                               const char *suffix)
{
    struct session *session = survey->collection->session;
    const struct counter counter = {.scope = session_add_string(session, scope),
                                    .name = session_add_stringf(session, "%s%s", name, suffix)};
    uint64_t *number = map_slot(&survey->counter_by_name, map_key(counter.scope, counter.name));
    if (!*number) {
        array_push(&survey->counters, counter);
        *number = survey->counters.count;
    }
    return (uint32_t)*number;
}

/* NULL if this rank has had it already, in an inner call or from another file. */
static struct counter *claim(struct survey *survey, uint32_t number)
{
    struct counter *counter = &survey->counters.items[number - 1];
    if (counter->turn == survey->turn || survey->room == 0 || survey->is_rehearsal)
        return NULL;
    counter->turn = survey->turn;
    survey->room--;
    return counter;
}

/* Returns the value if it is new, for the caller to give it a text. */
static struct counter_value *tally(struct survey *survey, struct counter *counter, uint64_t number)
{
    struct process *process = survey->snapshot->process;
    if (number > UINT32_MAX && (int64_t)number > 0 && process_mapping_at(process, number))
        return NULL;
    array_each (value, &counter->values) {
        if (value->number == number || value - counter->values.items == VALUES_PER_COUNTER) {
            rankset_add(&value->ranks, process_rank(process));
            return NULL;
        }
    }
    struct counter_value *value =
        array_push(&counter->values, (struct counter_value){.number = number});
    rankset_add(&value->ranks, process_rank(process));
    return value;
}

/* Neighbours share a page, and a read of another process costs much the same whatever its size. */
static bool read_number(struct survey *survey, const struct native_value *whole,
                        const struct location *location, size_t size, uint64_t *number)
{
    const struct snapshot *snapshot = survey->snapshot;
    const uint64_t within = location->address % SMALLEST_PAGE;
    const uint64_t start = location->address - within;
    *number = 0;
    if (!location->in_memory || location->address - snapshot->stack_start < snapshot->stack_size ||
        within + size > SMALLEST_PAGE || start == 0)
        return location_read(whole->frame, location, number, size) == ACCESS_OK;
    struct page *page = &survey->pages[start / SMALLEST_PAGE % CACHED_PAGES];
    if (page->address != start)
        page->address =
            process_read(snapshot->process, start, page->bytes, SMALLEST_PAGE) ? start : 0;
    memcpy(number, page->bytes + within, size);
    return page->address != 0;
}

static void read_place(struct survey *survey, const struct native_value *whole,
                       struct counter_place *place, struct counter *counter)
{
    struct location location = location_moved(&whole->location, place->pointer_distance);
    uint64_t number = 0;
    if (place->is_behind_pointer) {
        if (!read_number(survey, whole, &location, sizeof number, &number) || !number)
            return;
        location = location_in_memory(number);
    }
    location.address += place->distance;
    if (!read_number(survey, whole, &location, place->size, &number))
        return;
    struct counter_value *value =
        tally(survey, counter, integer_extend(number, (size_t)8 * place->size, place->is_signed));
    if (!value)
        return;
    struct value_writer writer = {.frame = whole->frame, .fortran = whole->fortran};
    struct location copy = {0};
    location_store(&copy, 0, &number, sizeof number);
    value_write_number(&writer, &place->type, &copy);
    value->text = session_add_string(survey->collection->session, buffer_text(&writer.text));
    value->kind = (uint8_t)writer.kind;
    buffer_free(&writer.text);
}

static counter_plan *plan_of(struct survey *survey, Dwarf_Die variable, bool fortran)
{
    uint64_t *number = map_slot(&survey->plan_by_variable, (uintptr_t)variable.addr);
    if (!*number) {
        array_push(&survey->plans, counter_plan_of(&variable, fortran));
        *number = survey->plans.count;
    }
    return &survey->plans.items[*number - 1];
}

static void take_native(void *context, const struct variable *variable)
{
    struct survey *survey = context;
    const struct native_value *value = &variable->value.native;
    counter_plan *plan = plan_of(survey, value->holder, value->fortran);
    array_each (place, plan) {
        if (!place->counter)
            place->counter = counter_number(survey, variable->scope, variable->name, place->suffix);
        struct counter *counter = claim(survey, place->counter);
        if (counter)
            read_place(survey, value, place, counter);
    }
}

static void read_frame(struct survey *survey, const struct chosen_frame *frame)
{
    array_each (found, &frame->scope->variables) {
        if (plan_of(survey, found->die, frame->scope->fortran)->count == 0)
            continue;
        frame_find_unassigned(frame);
        struct variable variable = frame_variable(frame, found);
        if (variable.may_be_unassigned)
            variable.value.native.location = (struct location){0};
        take_native(survey, &variable);
    }
}

struct python_owner {
    struct survey *survey;
    const struct variable *variable;
};

static void read_python(const struct python_owner *owner, const char *suffix,
                        const struct python_object *object)
{
    struct survey *survey = owner->survey;
    int64_t number = 0;
    if (!python_object_integer(object, &number))
        return;
    struct counter *counter = claim(
        survey, counter_number(survey, owner->variable->scope, owner->variable->name, suffix));
    struct counter_value *value = counter ? tally(survey, counter, (uint64_t)number) : NULL;
    if (!value)
        return;
    AUTO_BUFFER text = {0};
    python_repr(object, &text);
    value->text = session_add_string(survey->collection->session, buffer_text(&text));
    value->kind = object->kind == PYTHON_BOOL ? VALUE_TEXT : VALUE_SIGNED;
}

static bool read_attribute(void *context, const char *name, uint64_t address)
{
    const struct python_owner *owner = context;
    struct python_object object;
    AUTO_FREE char *suffix = xasprintf(".%s", name);
    if (python_object_at(owner->variable->value.python.memory, address, &object))
        read_python(owner, suffix, &object);
    return owner->survey->room > 0;
}

static void take_python(void *context, const struct variable *variable)
{
    struct python_owner owner = {context, variable};
    read_python(&owner, "", &variable->value.python);
    if (variable->value.python.kind == PYTHON_OTHER)
        python_attributes_each(&variable->value.python, read_attribute, &owner);
}

static bool has_room(void *context, const char *scope, const char *name, bool ignores_case)
{
    (void)scope, (void)name, (void)ignores_case;
    return ((const struct survey *)context)->room > 0;
}

static void read_rank(struct survey *survey, const struct snapshot *snapshot)
{
    survey->snapshot = snapshot;
    survey->turn++;
    survey->room = COUNTERS_PER_RANK;
    for (size_t i = 0; i < CACHED_PAGES; i++)
        survey->pages[i].address = 0;
    python_each_variable(snapshot, survey->collection->session, 0, PYTHON_OWN,
                         &(struct variable_visitor){has_room, take_python, survey});
    struct chosen_frames chosen;
    frames_choose(&chosen, snapshot, NULL, object_debug_info_is_at_hand);
    for (size_t i = 0; i < chosen.count; i++)
        read_frame(survey, &chosen.items[i]);
    if (!survey->deadline_ms)
        survey->deadline_ms = clock_ms() + survey->share_ms;
    statics_each_visible(&chosen, survey->deadline_ms,
                         &(struct variable_visitor){has_room, take_native, survey});
}

static void read_ranks(struct collection *collection, unsigned round)
{
    if (round != REHEARSAL_ROUND && round != OBSERVATION_ROUNDS)
        return;
    if (!collection->state)
        collection->state = xcalloc(1, sizeof(struct survey));
    struct survey *survey = collection->state;
    survey->collection = collection;
    survey->is_rehearsal = round == REHEARSAL_ROUND;
    survey->share_ms = collection->request->observe_ms / OBSERVATION_ROUNDS;
    survey->deadline_ms = 0;
    /* In processor time, so that a crowded host compares as many ranks as an idle one. */
    const int64_t limit_ms = clock_thread_ms() + survey->share_ms * 3 / 2;
    const size_t count = survey->is_rehearsal ? 1 : collection->count;
    for (size_t i = 0; i < count && i < collection->count && clock_thread_ms() < limit_ms; i++)
        if (process_thread_count(collection->processes[i]) > 0)
            read_rank(survey, process_thread(collection->processes[i], 0));
}

static void add_rows(struct collection *collection, struct counter *counter)
{
    const bool is_varied = counter->values.count > VALUES_PER_COUNTER;
    array_each (value, &counter->values) {
        if (is_varied && value > counter->values.items)
            rankset_add_set(&counter->values.items->ranks, &value->ranks);
    }
    array_each (value, &counter->values) {
        struct variable_row row = {.rank = rankset_first(&value->ranks),
                                   .name = counter->name,
                                   .scope = counter->scope,
                                   .value = value->text,
                                   .number = value->number,
                                   .kind = value->kind};
        if (is_varied) {
            row.kind = VALUE_UNAVAILABLE;
            row.value = session_add_string(collection->session, "many values, not kept");
        }
        if (!is_varied || value == counter->values.items) {
            row.ranks = session_add_rankset(collection->session, &value->ranks);
            array_push(&collection->sample->counters, row);
        }
        rankset_free(&value->ranks);
    }
    array_free(&counter->values);
}

static void finish(struct collection *collection)
{
    struct survey *survey = collection->state;
    if (!survey)
        return;
    array_each (counter, &survey->counters)
        add_rows(collection, counter);
    array_each (plan, &survey->plans)
        counter_plan_free(plan);
    array_free(&survey->counters);
    array_free(&survey->plans);
    map_free(&survey->counter_by_name);
    map_free(&survey->plan_by_variable);
    free(survey);
}

const struct collector counters_collector = {
    .contents = SAMPLE_COUNTERS,
    .needs_observation = true,
    .round = read_ranks,
    .finish = finish,
};
