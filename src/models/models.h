/* Programming models: named lists of patterns whose frames can be cut or hidden.
 * Their files have STAT's syntax; see ranktree-formats(5). */
#pragma once

#include "base/error.h"
#include "models/pattern.h"
#include "tree/tree.h"

struct model {
    char *name;
    enum frame_rule rule; /* what it does to its frames now */
    ARRAY(struct pattern *) patterns;
};

/* Zeroed: no models. Models of one name, in any letter case, are one model. */
struct models {
    ARRAY(struct model) list;
    string_list warnings; /* "FILE:LINE:COLUMN: ...", one for each line that was left out */
};

/* Reads the installed file, ~/.STATview_models.conf and the user's own, and sets the default cuts.
 * Never fails: what goes wrong becomes a warning. */
void models_load_defaults(struct models *models);

/* Gives this rule to the models that are cut by default: MPI and PyTorch. */
void models_set_default_cuts(struct models *models, enum frame_rule rule);

/* The name of such a model whose library the job does not show, or "". `session` may be NULL. */
const char *models_unused_default(const struct session *session);

/* Fails only if the file cannot be read or is not text. Bad lines become warnings. */
bool models_load_file(struct models *models, const char *path, struct error *err);
void models_parse(struct models *models, const char *text, const char *file_name);

/* NULL if there is none. */
struct model *models_find(const struct models *models, const char *name);

/* The model of that name, which is added if it is new. Older pointers become invalid. */
struct model *models_get(struct models *models, const char *name);

/* Adds a pattern to a model and returns that model. NULL and ERROR_USAGE if either is bad. */
struct model *models_add(struct models *models, const char *name, const char *pattern,
                         bool case_sensitive, struct error *err);

/* Appends a pattern to the user's own file, and returns its path for the caller to free;
 * NULL on failure. */
char *models_save(const char *name, const char *pattern, bool case_sensitive, struct error *err);

/* The rule for each frame of the session; a cut wins over hiding. `chosen`, if not NULL, has a
 * rule for each model to use in place of its own. Appends to `runaways`, if not NULL, a warning
 * for each pattern that hit its limit. Only reads the models. Free the result with array_free. */
frame_rules models_rules(const struct models *models, const enum frame_rule *chosen,
                         const struct session *session, string_list *runaways);

/* How many nodes of the tree a pattern matches. False if it hits its limit. */
bool models_count_matches(const struct pattern *pattern, const struct tree *tree, size_t *count);

/* The models as they are now, for another thread to read while these grow. It borrows their names
 * and patterns. */
struct models models_snapshot(const struct models *models);
void models_snapshot_free(struct models *snapshot);

void models_free(struct models *models);
