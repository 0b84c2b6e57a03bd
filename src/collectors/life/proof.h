/*
 * The proof that --kill needs: that nothing has changed in a rank, from one observation to the
 * next. Any rank's bytes are counted. A suspect's registers, memory and children are compared too.
 * Nothing here fails: what cannot be checked is a finding.
 */
#pragma once

#include "collectors/life/io.h"

/* Begins the proof, or goes on with it. The process keeps it until proof_drop or an exec. */
void proof_keep(struct process *process, bool is_suspect);
void proof_drop(struct process *process);

/* Reads up to `*budget` bytes of a suspect's memory, and takes them from it. */
void proof_compare_memory(struct process *process, int64_t *budget);

/* At the end of an observation; `tcp` is NULL if the sockets could not be read. False if the
 * process has no proof. */
bool proof_conclude(struct process *process, const struct tcp_bytes *tcp, struct proof_row *row);
