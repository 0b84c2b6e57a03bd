/* The panels, which cover a view until they are closed. Those that are about the view's cursor say
 * why if they cannot open. */
#pragma once

#include "tui/state/ui.h"

/* These need nothing but ui_open_panel(). */
extern const struct pane_type help_panel, picker_panel, models_panel, options_panel;

void source_panel_open(struct ui *ui);
void variables_panel_open(struct ui *ui);
void named_values_panel_open(struct ui *ui);
void debugger_panel_open(struct ui *ui);

/* Asks for a pattern and a name, and cuts at the new model. */
void models_ask_new(struct ui *ui);

/* Asks for a name, and shows it with those that were chosen before. */
void variable_ask_name(struct ui *ui);
/* Shows the ranks that have the next value of the variable that was chosen last, from the least. */
void variable_traverse(struct ui *ui, bool is_back);
