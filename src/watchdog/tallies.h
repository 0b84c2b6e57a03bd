/* The final message counts of a recorded job that ends by itself (see programs/recorder/tally.h).
 */
#pragma once

#include "session/session.h"

/* Makes a private folder beside the session's file, where every host is likely to reach it. NULL if
 * that fails. The caller frees the path. */
char *tallies_make_folder(const char *save_path);

/* Puts the counts into the session's last sample, if every rank of its job has left them. A job
 * that was never sampled gets a sample of its ranks in MPI_Finalize. */
void tallies_add(struct session *session, const char *folder);

void tallies_remove_folder(const char *folder); /* accepts NULL */
