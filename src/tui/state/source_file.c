#include "tui/state/source_file.h"

#include "base/text.h"
#include "session/transfer.h"

struct load_task {
    struct session *session; /* the task's own, with only what the frame refers to */
    struct source_folders search;
    struct frame frame;
    struct source_file *file;
    struct source_text text;
    struct error err;
};

static void load(void *data, const struct tree *tree)
{
    struct load_task *task = data;
    (void)tree;
    source_text_load(&task->text, task->session, &task->frame, &task->search, &task->err);
}

static void take_text(void *data, struct pane *owner, struct ui *ui)
{
    struct load_task *task = data;
    (void)owner, (void)ui;
    SWAP(task->file->text, task->text);
    task->file->err = task->err;
    task->file->loading = false;
}

static void release(void *data)
{
    struct load_task *task = data;
    session_destroy(task->session);
    source_folders_free(&task->search);
    source_text_free(&task->text);
}

static void copy_inputs(struct load_task *task, const struct content *content)
{
    struct transfer transfer;
    task->session = session_create();
    task->session->origin = content->session->origin;
    transfer_begin(&transfer, task->session, content->session);
    array_each (row, &content->session->sources)
        if (row->file == task->frame.file)
            transfer_row(&transfer, &source_schema, array_push(&task->session->sources, *row));
    if (content->session->ranks.count)
        transfer_row(&transfer, &rank_schema,
                     array_push(&task->session->ranks, content->session->ranks.items[0]));
    transfer_row(&transfer, &frame_schema, &task->frame);
    transfer_end(&transfer);
    task->search = source_folders_copy(content->setup->save.source_path);
}

static void want_text(struct source_file *file, struct pane *owner, struct ui *ui,
                      const struct frame *frame)
{
    static const struct task_type type = {sizeof(struct load_task), load, take_text, release,
                                          .kind = TASK_FILES};
    const struct content *content = ui_content(ui);
    const char *name = session_string(content->session, frame->file);
    size_t folders = content->setup->save.source_path->count;
    if (file->loading || (file->name && text_equal(file->name, name) && file->folders == folders))
        return;
    source_file_free(file);
    *file = (struct source_file){.name = xstrdup(name), .loading = true, .folders = folders};
    struct load_task task = {.frame = *frame, .file = file};
    copy_inputs(&task, content);
    ui_start_task(ui, &type, owner, &task);
}

struct marks_task {
    struct source_file *file;
    char *name;
    line_marks marks;
};

static void find_marks(void *data, const struct tree *tree)
{
    struct marks_task *task = data;
    task->marks = line_marks_find(tree, task->name);
}

static void take_marks(void *data, struct pane *owner, struct ui *ui)
{
    struct marks_task *task = data;
    (void)owner, (void)ui;
    if (task->file->name && text_equal(task->file->name, task->name))
        SWAP(task->file->marks, task->marks);
}

static void release_marks(void *data)
{
    struct marks_task *task = data;
    free(task->name);
    line_marks_free(&task->marks);
}

void source_file_want(struct source_file *file, struct pane *owner, struct ui *ui,
                      const struct frame *frame)
{
    static const struct task_type type = {sizeof(struct marks_task), find_marks, take_marks,
                                          release_marks, .kind = TASK_LATEST};
    want_text(file, owner, ui, frame);
    if (file->marks_generation == ui_content(ui)->generation)
        return;
    file->marks_generation = ui_content(ui)->generation;
    ui_start_task(ui, &type, owner,
                  &(struct marks_task){.file = file, .name = xstrdup(file->name)});
}

const struct line_mark *source_file_mark(const struct source_file *file, uint32_t line)
{
    const size_t index = line_marks_from(&file->marks, line);
    return index < file->marks.count && file->marks.items[index].line == line
               ? &file->marks.items[index]
               : NULL;
}

void source_file_free(struct source_file *file)
{
    line_marks_free(&file->marks);
    free(file->name);
    source_text_free(&file->text);
    *file = (struct source_file){0};
}
