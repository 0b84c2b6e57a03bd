#include "tui/state/arrival.h"

#include "base/map.h"
#include "session/absorb.h"
#include "session/transfer.h"

static void replace_values(const struct arrival *arrival, struct session *session)
{
    const bool by_name = arrival->kind == ARRIVAL_VALUES;
    struct sample *sample = session_last_sample(session);
    const struct sample *from = session_last_sample(arrival->taken);
    sample_unshare(sample);
    variable_table *rows = by_name ? &sample->answers : &sample->variables;

    struct map asked = {0};
    array_each (name, &arrival->names)
        *map_slot(&asked, session_add_string(session, *name)) = 1;
    size_t kept = 0;
    array_each (row, rows)
        if ((by_name && !map_find(&asked, row->query)) ||
            !rankset_contains(&arrival->ranks, row->rank))
            rows->items[kept++] = *row;
    rows->count = kept;
    map_free(&asked);

    struct transfer transfer;
    transfer_begin(&transfer, session, arrival->taken);
    array_each (row, by_name ? &from->answers : &from->variables)
        transfer_row(&transfer, &variable_schema, array_push(rows, *row));
    transfer_end(&transfer);
    table_sort((struct table *)rows, sizeof *rows->items);
    sample->contents |= by_name ? SAMPLE_ANSWERS : SAMPLE_VARIABLES;
}

struct session *arrival_add(const struct arrival *arrival, struct session *base)
{
    struct session *session = session_branch(base);
    if (arrival->kind != ARRIVAL_SAMPLE) {
        replace_values(arrival, session);
        return session;
    }
    if (arrival->replaces_last)
        sample_free(&session->samples.items[--session->samples.count]);
    session_absorb(session, arrival->taken);
    session_bound(session);
    return session;
}

void arrival_free(struct arrival *arrival)
{
    session_destroy(arrival->taken);
    rankset_free(&arrival->ranks);
    string_list_free(&arrival->names);
}
