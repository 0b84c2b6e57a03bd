/* An answer of the live job, on its way into the session. */
#pragma once

#include "session/session.h"

enum arrival_kind {
    ARRIVAL_SAMPLE,
    ARRIVAL_VARIABLES, /* they join the last sample, in place of any that `ranks` had */
    ARRIVAL_VALUES,    /* the same, for `names` */
};

/* It owns what it holds. */
struct arrival {
    enum arrival_kind kind;
    struct session *taken;
    bool replaces_last; /* as an observed sample does the quick one, whose number it keeps */
    bool is_observed;
    struct rankset ranks;
    string_list names;
};

/* A branch of the session that has the answer too: see session_branch(). Never fails. */
struct session *arrival_add(const struct arrival *arrival, struct session *base);

void arrival_free(struct arrival *arrival);
