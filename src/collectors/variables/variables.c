/* Every parameter and local variable of the application's frames. */
#include "collectors/collectors.h"

#include "base/clock.h"
#include "collectors/variables/assignment.h"
#include "collectors/variables/python_frames.h"
#include "sampler/collector.h"

/* Running ranks stand at many instructions, and each takes its own analysis. */
enum { ANALYSIS_MS = 200 };

struct lister {
    struct collection *collection;
    const struct snapshot *snapshot;
};

static bool wants_all(void *context, const char *scope, const char *name, bool ignores_case)
{
    (void)context, (void)scope, (void)name, (void)ignores_case;
    return true;
}

static void add_row(void *context, const struct variable *variable)
{
    const struct lister *lister = context;
    array_push(&lister->collection->sample->variables,
               value_row(lister->collection->session, lister->snapshot, variable, variable->name,
                         &variable->value));
}

/* The stack is read from the snapshot's copy, and other memory as it is now. */
static void describe_thread(struct collection *collection, const struct snapshot *snapshot,
                            const stack_id *stacks, struct thread_row *row)
{
    const struct variable_visitor visitor = {wants_all, add_row,
                                             &(struct lister){collection, snapshot}};
    struct chosen_frames chosen;
    frames_choose(&chosen, snapshot, stacks, NULL);
    int64_t *deadline_ms = collection->state;
    *deadline_ms = *deadline_ms ? *deadline_ms : clock_thread_ms() + ANALYSIS_MS;
    for (size_t i = 0; i < chosen.count && clock_thread_ms() < *deadline_ms; i++)
        frame_find_unassigned(&chosen.items[i]);
    frames_each_variable(&chosen, &visitor);
    python_each_variable(snapshot, collection->session, row->stack, PYTHON_LISTED, &visitor);
}

static void begin(struct collection *collection)
{
    collection->state = xcalloc(1, sizeof(int64_t));
}

static void finish(struct collection *collection)
{
    free(collection->state);
}

const struct collector variables_collector = {
    .contents = SAMPLE_VARIABLES,
    .registers = NEEDS_ALL_REGISTERS,
    .begin = begin,
    .describe_thread = describe_thread,
    .finish = finish,
};
