/* The full-screen interface. docs/guide/screen.md is its manual. */
#pragma once

#include "attach/jobs.h"
#include "formats/session_file.h"
#include "models/models.h"
#include "session/request.h"
#include "tree/view/state.h"
#include "tui/term/terminal.h"

/* Everything is borrowed. */
struct tui_setup {
    struct terminal_options terminal;
    struct models *models;       /* the screen may add to them */
    const struct job_list *jobs; /* none for a file; several bring up the picker */
    struct attach_options attach;
    struct sample_request request; /* for an observed sample */
    uint32_t samples;              /* to merge from the start; 0 or 1 for no merging */
    int64_t interval_ms;           /* 0 for the default */
    struct view_state view;        /* what the command line chose; it wins over a saved view */
    bool models_chosen;            /* the same holds for the models' rules */
    struct save_options save;      /* its `search` must be set; the screen may add folders */
    bool saves_on_exit;            /* so there is no need to offer it */
    const char *notice;            /* to show first, or NULL */
};

/* Runs the screen until the user quits. `*session` may be replaced, and stays the caller's.
 * Fails if there is no usable terminal or the job cannot be reached, and with ERROR_CANCELLED
 * if the terminal went away or a signal ended it. The terminal is restored in every case. */
bool tui_run(const struct tui_setup *setup, struct session **session, struct error *err);
