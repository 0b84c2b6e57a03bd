/* The prompt for one variable by its name, and the traversal from its least value to its greatest.
 */
#include "base/text.h"
#include "session/value_path.h"
#include "tree/named_values.h"
#include "tui/panels/panels.h"

enum { LISTED_COMPLETIONS = 40 };

static void add_candidate(struct intern *candidates, const char *name, const char *start)
{
    if (*name && !strpbrk(name, "[(") && strncasecmp(name, start, strlen(start)) == 0)
        intern_add(candidates, name, strlen(name));
}

/* What a sample has of one rank: as far as the next member, where the text leads to a part. */
static void add_saved(struct intern *candidates, const struct session *session,
                      const variable_table *rows, uint32_t rank, const char *text)
{
    const char *start = value_path_last_name(text);
    array_each (row, rows) {
        const char *name = session_string(session, row->name);
        if ((!row->ranks && row->rank != rank) || strncmp(name, text, (size_t)(start - text)) != 0)
            continue;
        name += start - text;
        AUTO_FREE char *next = xstrndup(name, strcspn(name, ".-%"));
        add_candidate(candidates, next, start);
    }
}

static bool find_candidates(struct ui *ui, const char *text, struct intern *candidates)
{
    const struct content *content = ui_content(ui);
    const struct sample *sample = tree_last_sample(content->tree);
    const uint32_t rank = ui_selection(ui).rank;
    if (!sample || rank == NO_RANK)
        return true;
    add_saved(candidates, content->session, &sample->variables, rank, text);
    add_saved(candidates, content->session, &sample->answers, rank, text);
    add_saved(candidates, content->session, &sample->counters, rank, text);
    if (content->feed.state != FEED_ATTACHED)
        return true;
    const struct questions *questions = &content->feed.questions;
    if (!questions_can_complete(questions, text)) {
        feed_fetch_completions(ui, text, rank);
        return false;
    }
    array_each (name, &questions->completions)
        add_candidate(candidates, *name, value_path_last_name(text));
    return true;
}

static bool complete(struct ui *ui, const char *text, struct buffer *list, struct buffer *rest)
{
    struct intern candidates = {0};
    const bool is_whole = find_candidates(ui, text, &candidates);
    const size_t typed = strlen(value_path_last_name(text));
    for (uint32_t id = 1; id < intern_limit(&candidates); id++) {
        const char *name = intern_bytes(&candidates, id);
        if (id <= LISTED_COMPLETIONS && *text)
            buffer_printf(list, "%s  ", name);
        if (id == 1)
            buffer_puts(rest, name + typed);
        while (strncmp(buffer_text(rest), name + typed, rest->length) != 0)
            buffer_truncate(rest, rest->length - 1);
    }
    intern_free(&candidates);
    return is_whole;
}

static void forget_wrong_name(string_list *chosen, const struct tree *tree)
{
    struct named_values named = named_values_find(tree, *array_last(chosen));
    if (named.refusal)
        free(chosen->items[--chosen->count]);
    named_values_free(&named);
}

static void answer(struct ui *ui, struct reply *reply)
{
    AUTO_FREE char *copy = xstrdup(reply->text);
    const char *name = text_trim(copy);
    struct questions *questions = feed_questions(ui);
    struct value_path path = {0};
    if (*name && questions->chosen.count > 0)
        forget_wrong_name(&questions->chosen, ui_content(ui)->tree);
    if (*name && value_path_parse(name, &path, &reply->err))
        questions_choose(questions, name);
    value_path_free(&path);
    if (reply->err.code == ERROR_NONE && questions->chosen.count > 0)
        named_values_panel_open(ui);
}

void variable_ask_name(struct ui *ui)
{
    static const struct prompt_type type = {
        PROMPT_NAME,
        "Such as step, grid%n(1) or p->n. Tab completes; Enter alone lists the chosen.", answer,
        NULL};
    static struct completer completer = {complete};
    ui_ask(ui, &type, &completer, "Variable");
    ui_refresh_prompt(ui);
}

struct step_task {
    char *name;
    size_t stop; /* the last one, and then the new one */
    bool is_back;
    size_t count;
    bool is_fresh;
    struct rankset ranks;
    char *value;
};

static void find_stop(void *data, const struct tree *tree)
{
    struct step_task *task = data;
    struct named_values named = named_values_find(tree, task->name);
    task->is_fresh =
        named.sample == tree_last_sample(tree) && (named.variables.count || named.refusal);
    AUTO_ARRAY id_array order =
        named.variables.count == 1 ? variable_progress_order(named.variables.items) : (id_array){0};
    task->count = order.count;
    if (order.count > 0) {
        const size_t last = task->stop <= order.count ? task->stop : 0;
        task->stop = !task->is_back ? last % order.count + 1 : last > 1 ? last - 1 : order.count;
        const struct merged_value *value =
            &named.variables.items->values.items[order.items[task->stop - 1]];
        task->ranks = rankset_copy(&value->ranks);
        task->value = xstrdup(value->text);
    }
    named_values_free(&named);
}

static void show_stop(void *data, struct pane *owner, struct ui *ui)
{
    (void)owner;
    const struct step_task *task = data;
    const struct content *content = ui_content(ui);
    if (!task->is_fresh && content_can_fetch(content)) {
        const struct rankset all = tree_ranks(content->tree, content->tree->nodes.items[0].ranks);
        feed_fetch_value(ui, task->name, &all);
        ui_say(ui, "Reading %s in this sample; then press the key again.", task->name);
        return;
    }
    if (task->count == 0) {
        ui_complain(ui, "%s is not a number on any rank; = chooses another variable.", task->name);
        return;
    }
    feed_questions(ui)->stop = task->stop;
    ui_show_rank(ui, content_representative(content, &task->ranks));
    AUTO_BUFFER ranks = {0};
    diagnosis_append_ranks(&ranks, &task->ranks);
    ui_say(ui, "%s %zu of %zu: %s = %s on %s",
           task->count == 1            ? "Level,"
           : task->stop == 1           ? "Least progressed,"
           : task->stop == task->count ? "Most progressed,"
                                       : "Progress",
           task->stop, task->count, task->name, task->value, buffer_text(&ranks));
}

static void release_stop(void *data)
{
    struct step_task *task = data;
    free(task->name);
    free(task->value);
    rankset_free(&task->ranks);
}

void variable_traverse(struct ui *ui, bool is_back)
{
    static const struct task_type type = {sizeof(struct step_task), find_stop, show_stop,
                                          release_stop, .kind = TASK_LATEST};
    const struct questions *questions = feed_questions(ui);
    if (questions->chosen.count == 0) {
        variable_ask_name(ui);
        return;
    }
    ui_start_task(ui, &type, NULL,
                  &(struct step_task){.name = xstrdup(*array_last(&questions->chosen)),
                                      .stop = questions->stop,
                                      .is_back = is_back});
}
