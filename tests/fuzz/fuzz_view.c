/* The screen's state, which a saved session carries as text. */
#include "fuzz.h"

#include "formats/open.h"
#include "tree/view/view.h"

static bool *match_nothing(const struct tree_index *index, const char *pattern, void *context)
{
    (void)index, (void)pattern, (void)context;
    return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct tree_index index;
    static struct tree *tree;
    if (!tree) {
        const char *path = "tests/data/stat/attributes.dot";
        tree = tree_build(files_open(&path, 1, NULL), &(struct tree_options){0});
        tree_index_build(&index, tree);
    }
    AUTO_FREE char *text = xstrndup((const char *)data, size);
    struct view view = {.matcher = match_nothing};
    view_state_parse(&view.state, text);
    view_show(&view, &index);
    REQUIRE(view.cursor < tree->nodes.count && view_traversal_node(&view) < tree->nodes.count);
    view_free(&view);
    return 0;
}
