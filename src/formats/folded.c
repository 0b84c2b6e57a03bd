/* Folded stacks for flame graphs: a line for each class, as "main;solve;MPI_Recv 12". The number
 * counts stacks, over all merged samples and threads. */
#include "base/text.h"
#include "formats/text.h"
#include "tree/label.h"

#include <inttypes.h>

static void put_step(FILE *out, const struct tree *tree, const struct step *step)
{
    AUTO_BUFFER name = {0};
    step_append_name(&name, tree, step, false);
    if (tree->options.detail == DETAIL_LINE)
        append_bracketed_line(&name, tree->session, session_frame(tree->session, step->frame));
    /* The format has no way to escape its separator. */
    for (size_t i = 0; i < name.length; i++)
        if (name.data[i] == ';')
            name.data[i] = ',';
    text_print_safe(out, buffer_text(&name));
}

static void write_tree(FILE *out, const struct output *output)
{
    const struct tree *tree = output->tree;
    array_each (class, &tree->classes) {
        for (uint32_t i = 0; i < tree->nodes.items[class->node].depth; i++) {
            fputs(i ? ";" : "", out);
            put_step(out, tree, &class->steps[i]);
        }
        fprintf(out, " %" PRIu32 "\n",
                class->threads > class->count ? class->threads : class->count);
    }
}

const struct format folded_format = {
    .name = "folded",
    .suffixes = {".folded"},
    .description = "folded stacks",
    .write = {[OUTPUT_TREE] = write_tree},
};
