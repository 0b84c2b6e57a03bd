#include "tui/widgets/actions.h"

#include <stdio.h>

#define BINDING(action, scope, heading, hint, help, ...)                                           \
    {action, scope, heading, {__VA_ARGS__}, hint, help},
#define VIEW_BINDING(id, type, key, tab, help)                                                     \
    BINDING(ACTION_##id, SCOPE_ANY, (id) ? NULL : "Views", tab, help, key)

const struct binding bindings[] = {ACTIONS(BINDING, VIEW_BINDING)};
const size_t binding_count = sizeof bindings / sizeof *bindings;

static enum action find_in_scope(enum scope scope, int key)
{
    for (size_t i = 0; i < binding_count; i++)
        for (size_t k = 0; k < ACTION_KEYS && bindings[i].scope == scope; k++)
            if (key && bindings[i].keys[k] == key)
                return bindings[i].action;
    return ACTION_NONE;
}

enum action action_for_key(enum scope scope, int key)
{
    enum action action = find_in_scope(scope, key);
    return action != ACTION_NONE ? action : find_in_scope(SCOPE_ANY, key);
}

static const char *key_word(int key)
{
    static const struct {
        int key;
        const char *word;
    } words[] = {
        {KEY_CODE_UP, "Up"},
        {KEY_CODE_DOWN, "Down"},
        {KEY_CODE_LEFT, "Left"},
        {KEY_CODE_RIGHT, "Right"},
        {KEY_CODE_PAGE_UP, "PgUp"},
        {KEY_CODE_PAGE_DOWN, "PgDn"},
        {KEY_CODE_HOME, "Home"},
        {KEY_CODE_END, "End"},
        {KEY_CODE_ESCAPE, "Esc"},
        {KEY_CODE_BACK_TAB, "Shift-Tab"},
        {KEY_CODE_ENTER, "Enter"},
        {'\t', "Tab"},
        {' ', "Space"},
    };
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        if (words[i].key == key)
            return words[i].word;
    return NULL;
}

const char *action_keys(enum action action, size_t limit, char text[ACTION_KEYS_TEXT])
{
    const struct binding *binding = action_binding(action);
    size_t used = 0;
    text[0] = '\0';
    for (size_t k = 0; k < limit && k < ACTION_KEYS && binding->keys[k]; k++) {
        int key = binding->keys[k];
        const char *gap = k ? " " : "";
        const char *word = key_word(key);
        size_t room = ACTION_KEYS_TEXT - used;
        if (word)
            used += (size_t)snprintf(text + used, room, "%s%s", gap, word);
        else if (key < ' ')
            used += (size_t)snprintf(text + used, room, "%sCtrl-%c", gap, key + '@');
        else
            used += (size_t)snprintf(text + used, room, "%s%c", gap, key);
    }
    return text;
}
