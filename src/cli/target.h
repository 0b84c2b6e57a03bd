/* The TARGET of a command, live or from files, and the steps that all commands share.
 * Functions that return an int give an exit status, and have printed any error. */
#pragma once

#include "cli/message.h"
#include "cli/options.h"
#include "diagnose/diagnose.h"
#include "models/models.h"
#include "session/request.h"

struct target {
    const struct options *options;
    struct models models;    /* with --cut, --hide and --no-cut applied; warnings not yet shown */
    struct session *session; /* never NULL; empty until a live job is sampled */
    struct job_list jobs;    /* what the target can mean; none for files */
    struct live *live;       /* NULL for files, and until target_attach */
    struct rankset ranks;    /* see target_ranks */
    bool lacks_name;         /* one that --print gave was not found */
};

/* Loads the models, becomes the job's owner, and opens the files or finds the candidate jobs.
 * Close the target afterwards, whatever it returns. */
int target_find(struct target *target, const struct options *options);

/* The first of those steps, for a target that has only its options. */
bool target_load_models(struct target *target, struct error *err);

/* Connects to one job. It need not be one of target->jobs. */
int target_attach(struct target *target, const struct job *job);

/* target_find, the models' warnings, and target_attach. Several jobs are listed, as an error. */
int target_open(struct target *target, const struct options *options);

/* What a command needs of a live job. */
enum target_need {
    NEED_STACKS,   /* of the chosen ranks, at once */
    NEED_QUEUES,   /* also MPI's calls and queues, at once */
    NEED_EVIDENCE, /* everything for a verdict: every rank, observed for a while */
};

/* The request for that need and the options. --save always asks for the evidence, because the
 * job may be gone when the file is read. Release it with request_free. */
struct sample_request target_request(const struct options *options, enum target_need need);

/* Takes one sample of the live job, with progress, and adds it to the session. */
bool target_sample(struct target *target, const struct sample_request *request, struct error *err);

/* Detaches, and checks that there is a sample, and that --ranks and --hosts match something. */
int target_detach(struct target *target);

/* Takes the samples that --samples and --interval ask for, if the target is live, and detaches. */
int target_collect(struct target *target, enum target_need need);

/* The latest sample that meets the need, else the last: a saved session may end in quick ones. */
const struct sample *target_sample_for(const struct target *target, enum target_need need);

/* The ranks that --ranks and --hosts choose from the session; NULL for all. */
const struct rankset *target_ranks(struct target *target);

/* The chosen ranks' tree, cut by the models, for output in this format. The caller destroys it. */
struct tree *target_tree(struct target *target, const struct format *format, enum detail detail);

/* Writes that tree; or a report, given the diagnosis of diagnosis_sample(). Write errors are left
 * in the stream. */
void target_write_tree(struct target *target, FILE *out, const struct format *format,
                       const struct diagnosis *diagnosis);

/* Prints the processes, the queues or the timeline, as --format asks. */
void target_print(struct target *target, enum output_kind kind, const struct sample *sample);

/* Says which ranks could not be sampled, and returns whether there were any. */
bool target_report_unread(struct target *target);

/* The same, and writes --save. EXIT_DONE, _PARTIAL, _USAGE or _FAILED. */
int target_finish(struct target *target);

void target_close(struct target *target);
#define AUTO_TARGET __attribute__((cleanup(target_close))) struct target

/* Whether to colour what goes to a descriptor, by --color, NO_COLOR and TERM. */
bool options_use_color(const struct options *options, int fd);

struct save_options options_for_saving(const struct options *options);
