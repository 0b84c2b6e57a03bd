/* The terminal: taking it, reading keys and signals, and giving it back on every way out. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stdio.h>

struct terminal_options {
    bool ascii;
    bool color;
    bool mouse;
};

/* A key is a character, or one of these, which lie above Unicode. */
enum {
    KEY_CODE_UP = 0x110000,
    KEY_CODE_DOWN,
    KEY_CODE_LEFT,
    KEY_CODE_RIGHT,
    KEY_CODE_PAGE_UP,
    KEY_CODE_PAGE_DOWN,
    KEY_CODE_HOME,
    KEY_CODE_END,
    KEY_CODE_BACK_TAB,
    KEY_CODE_BACKSPACE,
    KEY_CODE_DELETE,
    KEY_CODE_CLICK,
    KEY_CODE_WHEEL_UP,
    KEY_CODE_WHEEL_DOWN,
    KEY_CODE_ESCAPE = 27,
    KEY_CODE_ENTER = '\n',
};

#define KEY_CONTROL(letter) ((letter)&0x1f)

struct key {
    int code;
    int x, y; /* of a click */
};

/* Signals that arrived, as bits. */
enum {
    TERMINAL_HANGUP = 1,    /* the terminal is gone */
    TERMINAL_TERMINATE = 2, /* SIGTERM or SIGQUIT */
    TERMINAL_INTERRUPT = 4, /* Ctrl-C */
    TERMINAL_SUSPEND = 8,   /* Ctrl-Z: call terminal_suspend() when ready */
};

/* Takes stdout, and stdin or else /dev/tty. Fails if $TERM cannot address the cursor. */
bool terminal_open(const struct terminal_options *options, struct error *err);

/* Draws into `sink` at a fixed size and reads no keys: for tests and benchmarks. */
bool terminal_open_detached(FILE *sink, int columns, int lines, struct error *err);

void terminal_close(void);

/* Descriptors to poll for reading. */
int terminal_key_fd(void);
int terminal_signal_fd(void);

/* Returns false when no key is waiting. */
bool terminal_read_key(struct key *key);

/* Handles a resize, and returns the other signals since the last call. */
unsigned terminal_take_signals(void);

/* Stops the process as Ctrl-Z does, and takes the terminal again when it is continued. */
void terminal_suspend(void);

/* Lends the terminal to a command until it ends; `banner` is printed first. A command that fails
 * keeps the terminal until Enter, so that its message can be read. Returns false if the command
 * could not start or did not exit with 0. */
bool terminal_run(char *const argv[], const char *banner, struct error *err);

/* Sends the whole screen again with the next frame. */
void terminal_invalidate(void);
