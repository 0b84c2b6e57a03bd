#include "support/script.h"

#include "support/unit.h"

#include <string.h>

void script_start(struct script *script, struct session *session)
{
    script_start_sized(script, session, 80, 24);
}

void script_start_sized(struct script *script, struct session *session, int columns, int lines)
{
    struct error err;
    *script = (struct script){.sink = fopen("/dev/null", "r+"), .columns = columns, .lines = lines};
    script->setup = (struct tui_setup){
        .models = &script->models, .jobs = &script->jobs, .save.source_path = &script->search};
    models_add(&script->models, "MPI", "^p?mpi_", false, &err)->rule = RULE_CUT;
    models_add(&script->models, "Wrappers", "^wrap_", false, &err);
    session->origin = ORIGIN_SAVED;
    assert_true(terminal_open_detached(script->sink, columns, lines, &err));
    assert_true(app_init(&script->app, &script->setup, session, &err));
    script_press(script, "");
}

void script_end(struct script *script)
{
    session_destroy(app_destroy(&script->app));
    terminal_close();
    assert_int_equal(fclose(script->sink), 0);
    models_free(&script->models);
    source_folders_free(&script->search);
    buffer_free(&script->screen);
}

static void settle(struct app *app)
{
    do {
        app_advance(app);
        screen_draw(app->ui);
    } while (ui_settle(app->ui) || files_are_saving(&app->files));
}

static const char *read_screen(struct script *script)
{
    buffer_truncate(&script->screen, 0);
    for (int y = 0; y < script->lines; y++) {
        AUTO_FREE char *row = xmalloc((size_t)script->columns + 1);
        canvas_read_row(y, row, (size_t)script->columns + 1);
        buffer_printf(&script->screen, "%s\n", row);
    }
    return script->screen.data;
}

const char *script_press(struct script *script, const char *keys)
{
    settle(&script->app);
    for (; *keys; keys++) {
        app_key(&script->app, (struct key){.code = *keys});
        settle(&script->app);
    }
    return read_screen(script);
}

const char *script_press_at_once(struct script *script, const char *keys)
{
    for (; *keys; keys++)
        app_key(&script->app, (struct key){.code = *keys});
    app_advance(&script->app);
    screen_draw(script->app.ui);
    return read_screen(script);
}

const char *script_rows(struct script *script, const char *keys)
{
    script_press(script, keys);
    char *heading = strstr(script->screen.data, " RANK");
    assert_non_null(heading);
    char *rows = strchr(heading, '\n') + 1;
    char *gap = strstr(rows, "\n\n");
    assert_non_null(gap);
    gap[1] = '\0';
    return rows;
}

void script_expect(struct script *script, const char *keys, const char *text)
{
    if (!strstr(script_press(script, keys), text))
        fail_msg("after '%s', no '%s' in:\n%s", keys, text, script->screen.data);
}

void script_reject(struct script *script, const char *keys, const char *text)
{
    if (strstr(script_press(script, keys), text))
        fail_msg("after '%s', '%s' is in:\n%s", keys, text, script->screen.data);
}

void script_expect_cursor(struct script *script, const char *keys, const char *text)
{
    const char *row = strstr(script_press(script, keys), "\n>");
    const char *found = row ? strstr(row, text) : NULL;
    if (!found || found > strchr(row + 1, '\n'))
        fail_msg("after '%s', the cursor is not on '%s' in:\n%s", keys, text, script->screen.data);
}
