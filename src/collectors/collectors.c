#include "collectors/collectors.h"

#include <stddef.h>

const struct collector *const all_collectors[] = {
    &variables_collector,
    &answers_collector,
    &python_collector,
    &waits_collector,
    &network_collector,
    &mpi_collector,      /* before life, whose rounds are slow, so that its snapshots are fresh */
    &life_collector,     /* after waits: it takes back a wait that did not last */
    &recorder_collector, /* completes the calls and operations that MPI's has added */
    &c10d_collector,     /* after life, whose rows tell whether its calls return */
    &children_collector, /* what a rank may be waiting for besides other ranks */
    &counters_collector, /* last, to fill what is left of a round's wait */
    NULL,
};
