/* A line to type, or a yes or no, at the bottom of the screen. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "base/error.h"
#include "tui/term/canvas.h"

struct ui;

/* How long a key may wait for a file system to answer about a path. */
enum { PROMPT_PATH_WAIT_MS = 300 };

/* Prompts of one kind share a history. */
enum prompt_kind {
    PROMPT_WORD,
    PROMPT_PATTERN,
    PROMPT_PATH,
    PROMPT_NAME,
    PROMPT_YES_NO,
    PROMPT_KIND_COUNT
};

struct reply {
    const char *text;  /* the typed line, or "y" or "n" */
    const char *first; /* the text of the first reply, where one prompt has led to another */
    void *context;
    struct error err; /* set it to refuse the reply */
};

struct prompt_type {
    enum prompt_kind kind;
    const char *advice; /* for the line above, unless `preview` has something to say */
    /* Not called if the user cancels. It may open another prompt. */
    void (*answer)(struct ui *ui, struct reply *reply);
    /* Optional: has prompt_set_preview() called, now or later. */
    void (*preview)(struct ui *ui, const char *text);
};

/* The context of a PROMPT_NAME. */
struct completer {
    /* Appends the names that fit the text, and what all of them add to it. False if more are on
     * their way: prompt_refresh() is then called once they have come. */
    bool (*complete)(struct ui *ui, const char *text, struct buffer *list, struct buffer *rest);
};

struct editor {
    struct buffer text;
    size_t cursor;       /* a byte offset */
    string_list history; /* oldest first */
    size_t recalled;     /* how far back Up has gone */
};

/* A zeroed prompt is closed. */
struct prompt {
    const struct prompt_type *type; /* NULL while it is closed */
    void *context;
    char *label, *first;
    struct buffer preview;
    bool owes_completion; /* Tab came before the names */
    struct editor editors[PROMPT_KIND_COUNT];
};

/* Takes `label` over. */
void prompt_open(struct prompt *prompt, const struct prompt_type *type, void *context, char *label);

/* Edits, answers or cancels an open prompt. Fails if the reply was refused. */
bool prompt_key(struct prompt *prompt, struct ui *ui, int key, struct error *err);

/* Says what the line would do, unless the prompt has closed or its line has changed. */
void prompt_set_preview(struct prompt *prompt, const char *line, const char *preview);

/* Renews the preview of a prompt, which may be closed. */
void prompt_refresh(struct prompt *prompt, struct ui *ui);

/* Draws two rows: the advice, and the label with the line. */
void prompt_draw(const struct prompt *prompt, struct box box);
void prompt_free(struct prompt *prompt);

/* A typed path without its outer blanks, and with a leading ~ expanded. The caller frees it. */
char *prompt_path(const char *typed);
