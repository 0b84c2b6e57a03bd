#include "tui/state/questions.h"

#include "base/text.h"
#include "session/value_path.h"

void questions_choose(struct questions *questions, const char *name)
{
    string_list *chosen = &questions->chosen;
    size_t kept = 0;
    array_each (other, chosen) {
        if (text_equal(*other, name))
            free(*other);
        else
            chosen->items[kept++] = *other;
    }
    chosen->count = kept;
    array_push(chosen, xstrdup(name));
    questions->stop = 0;
}

void questions_take_completions(struct questions *questions, const struct session *taken)
{
    string_list_free(&questions->completions);
    array_each (row, &session_last_sample(taken)->answers)
        array_push(&questions->completions,
                   xstrdup(value_path_last_name(session_string(taken, row->name))));
    free(questions->completed);
    questions->completed = questions->unfinished;
    questions->unfinished = NULL;
}

bool questions_can_complete(const struct questions *questions, const char *text)
{
    const char *completed = questions->completed;
    if (!completed || !text_starts_with(text, completed))
        return false;
    return text_equal(text, completed) ||
           (questions->completions.count < PATTERN_MATCHES_MAX &&
            value_path_last_name(text) - text == value_path_last_name(completed) - completed);
}

void questions_cancel(struct questions *questions)
{
    string_list_free(&questions->names);
    rankset_free(&questions->ranks);
    free(questions->unfinished);
    questions->unfinished = NULL;
}

void questions_free(struct questions *questions)
{
    questions_cancel(questions);
    string_list_free(&questions->chosen);
    string_list_free(&questions->completions);
    free(questions->completed);
}
