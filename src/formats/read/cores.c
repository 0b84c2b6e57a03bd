/* Core files, one for each rank. */
#include "sampler/cores.h"
#include "base/file.h"
#include "collectors/collectors.h"
#include "formats/read/reader.h"
#include "session/request.h"
#include "symbols/naming.h"

struct cores {
    ARRAY(struct core_input) files;
    string_list names; /* borrowed */
};

static bool recognise(struct input *in)
{
    const size_t length = input_want(in, READER_HEAD_BYTES);
    return cores_recognise(input_at(in), length);
}

/* Every core stays open until all are read, and a job may have thousands. */
static bool add(void *state, struct input *in, struct error *err)
{
    struct cores *cores = state;
    if (cores->files.count == 0)
        file_raise_limit(SIZE_MAX);
    return array_push(&cores->files, (struct core_input){in->name, input_to_file(in, err)})->fd >=
           0;
}

static void want_values(void *state, const string_list *names)
{
    ((struct cores *)state)->names = *names;
}

static struct session *finish(void *state, const string_list *empty, struct error *err)
{
    const struct cores *cores = state;
    const struct sample_request request = {
        .contents = SAMPLE_CALLS | SAMPLE_VARIABLES | SAMPLE_ANSWERS, .names = cores->names};
    bool from_environment = false;
    struct session *session = cores_read(cores->files.items, cores->files.count, &request,
                                         all_collectors, &from_environment, err);
    if (!session)
        return NULL;
    struct namer *namer = namer_create();
    namer_name(namer, session);
    namer_destroy(namer);
    session->origin = ORIGIN_CORE;
    if (empty->count > 0)
        session_add_note(session,
                         "%zu empty file%s left out, such as %s; check for free disk space",
                         empty->count, empty->count == 1 ? " is" : "s are", empty->items[0]);
    session_add_note(session,
                     from_environment
                         ? "ranks are taken from the environment in the cores"
                         : "the cores' environments do not give each its own rank, so ranks "
                           "are numbered in the order of the files");
    return session;
}

static void release(void *state)
{
    struct cores *cores = state;
    array_each (core, &cores->files)
        file_close(&core->fd);
    array_free(&cores->files);
}

const struct reader core_reader = {
    .name = "a core file",
    .recognise = recognise,
    .state_size = sizeof(struct cores),
    .add = add,
    .want_values = want_values,
    .finish = finish,
    .release = release,
    .finish_names_file = true,
};
