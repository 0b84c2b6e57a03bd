/* The key table of the manual is made from the action table, and must not drift.
 * To write it again: UPDATE_KEYS=1 make unit UNIT=key_manual */
#include "base/file.h"
#include "base/text.h"
#include "tui/widgets/actions.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

static void write_man(struct buffer *out, const struct binding *binding, const char *keys)
{
    if (binding->heading)
        buffer_printf(out, ".SS %s\n", binding->heading);
    buffer_puts(out, ".TP\n\\fB\\&");
    for (; *keys; keys++)
        buffer_printf(out, *keys == '-' ? "\\%c" : "%c", *keys);
    buffer_printf(out, "\\fR\n%s.\n", binding->help);
}

static void the_manual_lists_the_keys(void **state)
{
    static const char path[] = "man/ranktree.1";
    static const char begin[] = ".\\\" keys begin\n";
    static const char end[] = ".\\\" keys end\n";
    (void)state;
    AUTO_BUFFER found = {0};
    AUTO_BUFFER wanted = {0};
    assert_true(file_read(path, 1 << 20, &found, NULL));
    const char *text = buffer_text(&found);
    const char *start = strstr(text, begin);
    const char *rest = start ? strstr(start, end) : NULL;
    if (!rest) {
        fail_msg("%s lacks the lines\n%s%s", path, begin, end);
        return;
    }
    buffer_append(&wanted, text, (size_t)(start - text) + strlen(begin));
    for (size_t i = 0; i < binding_count; i++) {
        char keys[ACTION_KEYS_TEXT];
        action_keys(bindings[i].action, ACTION_KEYS, keys);
        write_man(&wanted, &bindings[i], keys);
    }
    buffer_puts(&wanted, rest);
    FILE *out = getenv("UPDATE_KEYS") ? fopen(path, "w") : NULL;
    if (out) {
        assert_int_not_equal(fputs(buffer_text(&wanted), out), EOF);
        assert_int_equal(fclose(out), 0);
    } else if (!text_equal(text, buffer_text(&wanted))) {
        fail_msg("the keys in %s have drifted; run: UPDATE_KEYS=1 make unit UNIT=key_manual", path);
    }
}

static void every_action_has_a_key_that_reaches_it(void **state)
{
    (void)state;
    assert_int_equal(binding_count, ACTION_COUNT - 1);
    for (int action = ACTION_NONE + 1; action < ACTION_COUNT; action++) {
        const struct binding *binding = action_binding(action);
        assert_non_null(binding);
        assert_int_not_equal(binding->keys[0], 0);
        for (size_t k = 0; k < ACTION_KEYS && binding->keys[k]; k++)
            assert_int_equal(action_for_key(binding->scope, binding->keys[k]), action);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_manual_lists_the_keys),
        cmocka_unit_test(every_action_has_a_key_that_reaches_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
