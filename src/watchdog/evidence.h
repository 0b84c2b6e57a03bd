/*
 * Where `watch` and `run` save the session. A file that holds a job's trouble is never replaced by
 * one that would hide it: that one goes beside it, under a numbered name.
 */
#pragma once

#include "watchdog/settings.h"

/* A zeroed one has saved nothing. */
struct evidence {
    char *path;             /* of this job's file, once it has one */
    bool is_name_taken;     /* --save holds the trouble of an earlier job */
    bool holds_trouble;     /* and the job has made no progress since */
    uint32_t judged_sample; /* the number of the sample that gives the file's verdict */
};

/* Saves now, and says so or why not. A hang counts as trouble by itself. */
bool evidence_save(struct evidence *evidence, const struct watchdog_settings *settings,
                   const struct session *session, bool is_trouble);

/* The session is about to start again with another job. */
void evidence_next_job(struct evidence *evidence);

void evidence_free(struct evidence *evidence);
