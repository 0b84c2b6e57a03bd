/* The tree for Graphviz, with the attributes that STAT's viewer reads. */
#include "base/text.h"
#include "diagnose/diagnose.h"
#include "formats/format.h"
#include "tree/label.h"

#include <inttypes.h>

enum {
    LABEL_WIDTH = 72,
    RANKS_WIDTH = 24,
    LONGEST_TOKEN = 8000, /* Graphviz rejects a run of more than 16,384 bytes in a string */
};

/* Light enough for black text, and none near the red that marks suspects. */
static const char *const fills[] = {"#c6dbef", "#c7e9c0", "#fee6a8", "#dadaeb",
                                    "#b8e6e0", "#f5d5b8", "#e5efa8", "#e7cbe6",
                                    "#a9c9f0", "#d9cdb8", "#a8ddb5", "#fff7c2"};
static const char suspect_color[] = "#c00000";

struct writer {
    FILE *out;
    const struct tree *tree;
    const struct rankset *suspects;
    struct map fill_of_ranks;
};

/* A label is also searched for entities, such as &lt;. */
static void put_escaped(FILE *out, const char *text, bool is_label)
{
    AUTO_BUFFER safe = {0};
    text_append_safe(&safe, text);
    for (size_t i = 0, run = 0; i < safe.length; i++, run++) {
        if (run >= LONGEST_TOKEN && (safe.data[i] & 0xc0) != 0x80) {
            fputs("\\\n", out);
            run = 0;
        }
        if (safe.data[i] == '"' || safe.data[i] == '\\')
            putc_unlocked('\\', out);
        putc_unlocked(safe.data[i], out);
        if (is_label && safe.data[i] == '&')
            fputs("amp;", out);
    }
}

static void put_attribute(FILE *out, const char *name, const char *value)
{
    fprintf(out, ", %s=\"", name);
    put_escaped(out, *value ? value : "(null)", false);
    fputc('"', out);
}

static void put_number(FILE *out, const char *name, const char *prefix, uint64_t value, bool hex)
{
    AUTO_FREE char *text = xasprintf(hex ? "%s%" PRIx64 : "%s%" PRIu64, prefix, value);
    put_attribute(out, name, value ? text : "");
}

static void put_label_line(FILE *out, const char *text)
{
    AUTO_BUFFER fitted = {0};
    text_append_fitted(&fitted, text, LABEL_WIDTH);
    put_escaped(out, buffer_text(&fitted), true);
    fputs("\\l", out);
}

/* The suspects among some ranks of the tree; the caller frees them. */
static struct rankset suspects_in(const struct writer *writer, uint32_t ranks)
{
    const struct rankset all = tree_ranks(writer->tree, ranks);
    return rankset_intersection(&all, writer->suspects);
}

static void put_node_label(const struct writer *writer, const struct tree_node *node,
                           const struct tree_class *class)
{
    AUTO_BUFFER text = {0};
    step_append_label(&text, writer->tree, &node->step);
    fputs("label=\"", writer->out);
    for (char *rest = text.data, *end = NULL; rest; rest = end ? end + 2 : NULL) {
        if ((end = strstr(rest, "  ")))
            *end = '\0';
        put_label_line(writer->out, rest);
    }
    AUTO_RANKSET suspects = class ? suspects_in(writer, class->ranks) : (struct rankset){0};
    if (suspects.count) {
        AUTO_FREE char *ranks = rankset_text(&suspects, RANKS_WIDTH);
        fprintf(writer->out, "SUSPECT: rank%s %s\\l\", color=\"%s\", penwidth=\"3",
                text_plural(rankset_size(&suspects)), ranks, suspect_color);
    }
    fputc('"', writer->out);
}

/* STAT's viewer takes a module to mean that the function is not known, so a named frame's is
 * written as `library`. */
static void put_frame(FILE *out, const struct tree *tree, const struct step *step)
{
    const struct session *session = tree->session;
    const struct frame *frame = session_frame(session, step->frame);
    const char *module = session_string(session, session_module(session, frame->module)->path);
    const bool named = step->sentence || frame->function;
    const bool has_file = frame->file != 0;
    put_attribute(out, "function",
                  step->sentence ? tree_sentence(tree, step)
                                 : session_string(session, frame->function));
    put_attribute(out, "source", session_string(session, frame->file));
    if (has_file && (step->lines_differ || !frame->line))
        put_attribute(out, "line", ":?");
    else
        put_number(out, "line", ":", frame->line, false);
    put_attribute(out, "module", named ? "" : module);
    put_number(out, "offset", "+0x", named ? 0 : frame->offset, true);
    put_attribute(out, "vars", "");
    put_number(out, "pc", "@0x", named && tree->options.detail >= DETAIL_PC ? frame->offset : 0,
               true);
    if (named && *module)
        put_attribute(out, "library", module);
    fprintf(out, ", flags=\"%" PRIu32 "\"", step->sentence ? FRAME_MARKER : frame->flags);
}

static void put_problem(FILE *out, const struct tree *tree, const struct tree_class *class)
{
    const struct rankset ranks = tree_ranks(tree, class->ranks);
    const struct process_row *process =
        rows_find(&tree_last_sample(tree)->processes, rankset_first(&ranks));
    const char *text = process ? session_string(tree->session, process->problem_text) : "";
    put_attribute(out, "unsampled", *text ? text : "no reason was recorded");
}

static void put_node(struct writer *writer, uint32_t number)
{
    const struct tree_node *node = &writer->tree->nodes.items[number];
    const struct tree_class *class = tree_class_at(writer->tree, number);
    uint64_t *fill = map_slot(&writer->fill_of_ranks, node->ranks);
    *fill = *fill ? *fill : writer->fill_of_ranks.count;
    fprintf(writer->out, "\t%" PRIu32 " [pos=\"0,0\", ", number);
    put_node_label(writer, node, class);
    put_attribute(writer->out, "fillcolor",
                  node->step.unsampled ? "#eeeeee" : fills[(*fill - 1) % COUNT_OF(fills)]);
    put_attribute(writer->out, "fontcolor", "#000000");
    put_frame(writer->out, writer->tree, &node->step);
    if (node->step.unsampled && class)
        put_problem(writer->out, writer->tree, class);
    fputs("];\n", writer->out);
}

static void put_root(const struct writer *writer)
{
    const struct session *session = writer->tree->session;
    const uint32_t count = writer->tree->nodes.items[0].count;
    fputs("\t0 [pos=\"0,0\", label=\"", writer->out);
    if (session->job.name)
        put_label_line(writer->out, session_string(session, session->job.name));
    fprintf(writer->out,
            "%" PRIu32
            " rank%s\\l\", fillcolor=\"#ffffff\", fontcolor=\"#000000\", function=\"/\", "
            "source=\"(null)\", line=\"(null)\", module=\"(null)\", offset=\"(null)\", "
            "vars=\"(null)\", pc=\"(null)\"];\n",
            count, text_plural(count));
}

static void put_ranks(FILE *out, const char *name, const struct rankset *ranks, uint32_t count)
{
    AUTO_BUFFER text = {0};
    const bool partial = count > rankset_size(ranks);
    if (partial)
        buffer_printf(&text, "%" PRIu32 ":", count);
    buffer_putc(&text, '[');
    rankset_format(&text, ranks, 0);
    buffer_puts(&text, partial ? ",...]" : "]");
    put_attribute(out, name, text.data);
}

/* As on the screen, ranks are shown only where they change. */
static void put_edge(const struct writer *writer, uint32_t number)
{
    const struct tree *tree = writer->tree;
    const struct tree_node *node = &tree->nodes.items[number];
    const struct tree_class *class = tree_class_at(tree, number);
    const struct rankset ranks = tree_ranks(tree, node->ranks);
    const bool partial = node->count > rankset_size(&ranks);
    AUTO_FREE char *shown = rankset_text(&ranks, RANKS_WIDTH);
    fprintf(writer->out, "\t%" PRIu32 " -> %" PRIu32 " [label=\"", node->parent, number);
    if (!node->parent || node->ranks != tree->nodes.items[node->parent].ranks ||
        tree->nodes.items[node->parent].size > node->size + 1)
        fprintf(writer->out, " %" PRIu32 ":[%s%s]", node->count, shown,
                partial && !strstr(shown, "...") ? ",..." : "");
    fputc('"', writer->out);
    put_ranks(writer->out, partial ? "originallabel" : "bv", &ranks, node->count);
    if (class && node->first_child) {
        const struct rankset ending = tree_ranks(tree, class->ranks);
        put_ranks(writer->out, "ends", &ending, class->count);
    }
    AUTO_RANKSET suspects = suspects_in(writer, node->ranks);
    if (rankset_equal(&suspects, &ranks))
        fprintf(writer->out, ", color=\"%s\", penwidth=\"2\"", suspect_color);
    fputs("]\n", writer->out);
}

/* STAT's viewer expects this layout: a statement a line, and the nodes before the edges. */
static void write_tree(FILE *out, const struct output *output)
{
    /* Suspects are marked if the session has the evidence, as a saved one does. */
    const struct sample *sample = diagnosis_sample(output->session);
    struct diagnosis diagnosis = {0};
    if (!output->suspects && sample && sample->observed_ms > 0)
        diagnosis = diagnose(output->session, sample);
    const struct tree *tree = output->tree;
    struct writer writer = {.out = out,
                            .tree = tree,
                            .suspects = output->suspects ? output->suspects : &diagnosis.suspects};
    fputs("digraph G {\n"
          "\tgraph [type=\"stat_4_2\", ranksep=\"0.25\"];\n"
          "\tnode [shape=box,style=\"rounded,filled\",fontname=\"Helvetica\",fontsize=11,"
          "height=0.2];\n"
          "\tedge [fontname=\"Helvetica\",fontsize=10,arrowsize=0.6];\n",
          out);
    put_root(&writer);
    for (uint32_t number = 1; number < tree->nodes.count; number++)
        put_node(&writer, number);
    for (uint32_t number = 1; number < tree->nodes.count; number++)
        put_edge(&writer, number);
    fputs("}\n", out);
    map_free(&writer.fill_of_ranks);
    diagnosis_free(&diagnosis);
}

const struct format dot_format = {
    .name = "dot",
    .suffixes = {".dot", ".gv"},
    .description = "a graph for Graphviz and STAT",
    .write = {[OUTPUT_TREE] = write_tree},
};
