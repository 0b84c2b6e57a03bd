/* The saved session: session_encode's bytes in a compressed, versioned, checksummed container.
 * ranktree-formats(5) gives the layout and the limits. */
#pragma once

#include "formats/source.h"

struct save_options {
    bool without_source;                /* leave out the source lines around sampled frames */
    bool without_values;                /* leave out parameters and local variables */
    bool without_output;                /* leave out the last lines that the job printed */
    const char *view;                   /* the screen's state, for session->view; NULL keeps that */
    struct source_folders *source_path; /* where moved sources are; may be NULL */
};

/* Writes `path` atomically with mode 0600: on any failure an older file there is left whole.
 * Appends to `said`, unless it is NULL, a sentence for the case of success, which names the file
 * and says whether source lines, values and output are in it. `options` may be NULL. */
bool session_file_save(const struct session *session, const char *path,
                       const struct save_options *options, struct buffer *said, struct error *err);

/* The same, but appends the file's bytes to `bytes`, and does not touch `path`. */
bool session_file_render(const struct session *session, const char *path,
                         const struct save_options *options, struct buffer *bytes,
                         struct buffer *said, struct error *err);

/* A file name that is safe in a shell: "ocean-81734.ranktree" to offer when the user is asked, else
 * "ranktree-81734.ranktree", which a batch script can foresee. The caller frees it. */
char *session_file_default_name(const struct session *session, bool is_asked);

/* Saves into the user's state folder, for when the terminal has gone, and leaves a notice for the
 * next start. Does no terminal I/O. */
bool session_file_rescue(const struct session *session, const struct save_options *options,
                         struct error *err);

/* A sentence that names the sessions rescued since the last call, or NULL if there are none.
 * Each is announced once. The caller frees it. */
char *session_file_rescue_notice(void);
