/* The screen on a session made for a test: scripted keys in, rows of text out. */
#pragma once

#include "tui/app.h"

struct script {
    struct app app;
    struct tui_setup setup;
    struct models models;
    struct source_folders search;
    struct job_list jobs;
    FILE *sink;
    int columns, lines;
    struct buffer screen; /* its rows, each ended by a newline */
};

/* Takes the session over. The screen is 80x24 and ASCII, and MPI is cut. */
void script_start(struct script *script, struct session *session);
void script_start_sized(struct script *script, struct session *session, int columns, int lines);
void script_end(struct script *script);

/* Presses a key for each character, lets the worker finish, and returns the screen. */
const char *script_press(struct script *script, const char *keys);

/* The same without waiting for any worker. */
const char *script_press_at_once(struct script *script, const char *keys);

/* The rows of the tree or list, from the one after the heading to the first empty one. */
const char *script_rows(struct script *script, const char *keys);

/* Each presses the keys, and then fails the test with the screen if it is not as said. */
void script_expect(struct script *script, const char *keys, const char *text);
void script_reject(struct script *script, const char *keys, const char *text);
void script_expect_cursor(struct script *script, const char *keys, const char *text);
