/* What the user has asked about variables by name, and what the live job has yet to answer. */
#pragma once

#include "session/session.h"

struct questions {
    string_list chosen; /* with = or --print, the latest last */
    size_t stop;        /* of the traversal by the latest, from 1; 0 before it starts */

    string_list names; /* whose values are wanted or on their way, from these ranks */
    struct rankset ranks;

    char *unfinished; /* a name that one rank is to complete; NULL if none is waiting */
    uint32_t unfinished_rank;
    char *completed; /* the last that it has, and the last names that fit it */
    string_list completions;
};

/* Makes it the latest of the chosen names. */
void questions_choose(struct questions *questions, const char *name);

void questions_take_completions(struct questions *questions, const struct session *taken);

/* Whether `completions` has every name that could complete this text. */
bool questions_can_complete(const struct questions *questions, const char *text);

/* Drops what is on its way. */
void questions_cancel(struct questions *questions);
void questions_free(struct questions *questions);
