/* Source text, exports and the rescue of unsaved samples. */
#include "support/unit.h"

#include "base/file.h"
#include "base/text.h"
#include "formats/format.h"
#include "formats/open.h"
#include "support/folder.h"
#include "support/sketch.h"

#include <sys/stat.h>
#include <unistd.h>

/* 200 lines that each say "WORD NUMBER". */
static void write_source(const char *path, const char *word)
{
    AUTO_FREE char *parent = xasprintf("./%.*s", (int)(text_basename(path) - path), path);
    assert_true(file_make_folders(parent, NULL));
    FILE *out = fopen(path, "w");
    for (int line = 1; line <= 200; line++)
        fprintf(out, "%s %d\r\n", word, line);
    fclose(out);
}

static struct frame frame_in(struct session *session, const char *file, int64_t built)
{
    return (struct frame){.file = session_add_string(session, file),
                          .module =
                              session_add_module(session, &(struct module){.modified = built}),
                          .line = 1};
}

/* Line `number` of the frame's file, or else the error. The caller frees it. */
static char *line_of(const struct session *session, struct frame frame, const char *folders,
                     uint32_t number)
{
    struct source_folders search = {0};
    struct source_text text;
    struct error err;
    source_folders_add(&search, folders);
    const char *line = source_text_load(&text, session, &frame, &search, &err)
                           ? source_text_line(&text, number)
                           : err.message;
    char *result = xasprintf("%s%s", line ? line : "(gap)", text.newer_than_binary ? " newer" : "");
    source_text_free(&text);
    source_folders_free(&search);
    return result;
}

#define assert_line(session, frame, folders, number, wanted)                                       \
    do {                                                                                           \
        AUTO_FREE char *line_ = line_of(session, frame, folders, number);                          \
        assert_string_equal(strstr(line_, wanted) && strchr(line_, ';') ? (wanted) : line_,        \
                            wanted);                                                               \
    } while (0)

TEST(moved_sources_are_found_by_their_longest_tail)
{
    AUTO_SESSION *session = session_create();
    write_source("new/util.c", "top");
    write_source("new/io/util.c", "io");
    write_source("new/deep/er/only.c", "only");
    write_source("new/a/twin.c", "a");
    write_source("new/b/twin.c", "b");
    assert_line(session, frame_in(session, "/old/io/util.c", 0), "none:new", 7, "io 7");
    assert_line(session, frame_in(session, "/old/util.c", 1), "new", 7, "top 7 newer");
    assert_line(session, frame_in(session, "only.c", INT32_MAX * 4LL), "new", 200, "only 200");
    assert_line(session, frame_in(session, "twin.c", 0), "new", 1, "--source-path");
    assert_line(session, frame_in(session, "", 0), "new", 1, "compile with -g");
}

TEST(what_is_not_a_source_file_is_not_read)
{
    AUTO_SESSION *session = session_create();
    assert_int_equal(mkfifo("pipe.c", 0600), 0);
    const char *const names[] = {"pipe.c", "/dev/zero", "/proc/self/environ", "/proc/self/exe",
                                 "."};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct source_text text;
        const struct frame frame = frame_in(session, names[i], 0);
        assert_false(source_text_load(&text, session, &frame, NULL, NULL));
    }
}

TEST(a_saved_session_keeps_the_lines_that_ran_and_the_view)
{
    AUTO_SESSION *live = sketch_session((const char *[]){"main:100 solve:198", NULL});
    write_source("app.c", "old");
    const struct save_options options = {
        .view = "cursor=2", .source_path = &(struct source_folders){(char *[]){"."}, 1}};
    assert_true(session_file_save(live, "saved", &options, NULL, NULL));
    assert_int_equal(live->sources.count, 0);
    AUTO_SESSION *saved = files_open((const char *[]){"saved"}, 1, NULL);
    const struct frame frame = {.file = saved->sources.items[0].file};
    assert_string_equal(session_string(saved, saved->job.view), "cursor=2");
    assert_line(saved, frame, ".", 5, "old 5");
    write_source("app.c", "edited");
    assert_line(saved, frame, ".", 100, "old 100");
    assert_int_equal(unlink("app.c"), 0);
    assert_line(saved, frame, ".", 70, "old 70");
    assert_line(saved, frame, ".", 200, "old 200");
    assert_line(saved, frame, ".", 5, "(gap)");
}

TEST(the_suffix_chooses_the_format)
{
    static const char *const starts[][2] = {{"a.TXT", "1 rank"},
                                            {"a.json", "{"},
                                            {"a.dot", "digraph"},
                                            {"a.folded", "main;solve 1\n"},
                                            {"a.dot.old", "\x89RANKTREE"}};
    AUTO_SESSION *session = sketch_session((const char *[]){"main solve", NULL});
    struct tree *tree = tree_build(session, &(struct tree_options){0});
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        AUTO_BUFFER text = {0};
        const struct export_source source = {.session = session, .tree = tree};
        assert_true(export_render(&source, starts[i][0], &text, NULL, NULL));
        assert_true(text_starts_with(text.data, starts[i][1]));
    }
    tree_destroy(tree);
}

TEST(a_rescued_session_is_announced_once)
{
    AUTO_SESSION *session = sketch_session((const char *[]){"main", NULL});
    assert_null(session_file_rescue_notice());
    assert_true(session_file_rescue(session, NULL, NULL));
    AUTO_FREE char *notice = session_file_rescue_notice();
    AUTO_SESSION *rescued = files_open((const char *[]){strstr(notice, test_folder)}, 1, NULL);
    assert_int_equal(rescued->ranks.count, 1);
    assert_null(session_file_rescue_notice());
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(moved_sources_are_found_by_their_longest_tail),
        cmocka_unit_test(what_is_not_a_source_file_is_not_read),
        cmocka_unit_test(a_saved_session_keeps_the_lines_that_ran_and_the_view),
        cmocka_unit_test(the_suffix_chooses_the_format),
        cmocka_unit_test(a_rescued_session_is_announced_once),
    };
    return cmocka_run_group_tests(tests, test_folder_enter, test_folder_remove);
}
