/* Every parameter and local variable of the application's frames. */
#include "collectors/collectors.h"

#include "collectors/variables/frames.h"
#include "collectors/variables/python_frames.h"
#include "sampler/collector.h"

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
    frames_each_variable(&chosen, &visitor);
    python_each_variable(snapshot, collection->session, row->stack, PYTHON_LISTED, &visitor);
}

const struct collector variables_collector = {
    .contents = SAMPLE_VARIABLES,
    .registers = NEEDS_ALL_REGISTERS,
    .describe_thread = describe_thread,
};
