/* The panels, which cover a view until they are closed. Those that are about the view's cursor say
 * why if they cannot open. */
#pragma once

#include "tui/state/ui.h"

/* These need nothing but ui_open_panel(). */
extern const struct pane_type help_panel, picker_panel, models_panel, options_panel;

void source_panel_open(struct ui *ui);
void variables_panel_open(struct ui *ui);
void debugger_panel_open(struct ui *ui);

/* Asks for a pattern and a name, and cuts at the new model. */
void models_ask_new(struct ui *ui);
