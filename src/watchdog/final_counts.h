/* The message counts that the recorder leaves behind when a job ends by itself. */
#pragma once

#include "session/session.h"

/* Makes a private folder beside the session's file, where every host is likely to reach it. NULL if
 * that fails. The caller frees the path. */
char *final_counts_make_folder(const char *save_path);

/* Puts the counts into the session's last sample, if every rank of its job has left them. A job
 * that was never sampled gets a sample of its ranks in MPI_Finalize, where they wrote them. */
void final_counts_add(struct session *session, const char *folder);

void final_counts_remove_folder(const char *folder); /* accepts NULL */
