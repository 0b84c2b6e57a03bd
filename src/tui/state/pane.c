#include "tui/state/pane.h"

struct pane *pane_create(const struct pane_type *type)
{
    struct pane *pane = xcalloc(1, type->size);
    pane->type = type;
    pane->holders = 1;
    return pane;
}

void pane_release(struct pane *pane)
{
    if (!pane || --pane->holders > 0)
        return;
    if (pane->type->destroy)
        pane->type->destroy(pane);
    pager_clear(&pane->pager);
    free(pane);
}
