/* A diagnosis as lines of a pager, for the views that show it. */
#pragma once

#include "tui/state/content.h"
#include "tui/widgets/pager.h"

/* Adds what each group of ranks does, and why. Each line about ranks has their colour and leads to
 * the first of them. */
void findings_add_brief(struct pager *pager, const struct content *content);

/* The same, then a diagram of who waits for whom, and the next command. */
void findings_add(struct pager *pager, const struct content *content);
