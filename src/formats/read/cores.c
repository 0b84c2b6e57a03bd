/* Core files, one for each rank. */
#include "sampler/cores.h"
#include "base/file.h"
#include "collectors/collectors.h"
#include "formats/read/reader.h"
#include "session/request.h"
#include "symbols/naming.h"

typedef ARRAY(struct core_input) core_list;

static bool recognise(struct input *in)
{
    const size_t length = input_want(in, READER_HEAD_BYTES);
    return cores_recognise(input_at(in), length);
}

/* Every core stays open until all are read, and a job may have thousands. */
static bool add(void *state, struct input *in, struct error *err)
{
    core_list *cores = state;
    if (cores->count == 0)
        file_raise_limit(SIZE_MAX);
    return array_push(cores, (struct core_input){in->name, input_to_file(in, err)})->fd >= 0;
}

static struct session *finish(void *state, const string_list *empty, struct error *err)
{
    const core_list *cores = state;
    const struct sample_request request = {.contents = SAMPLE_CALLS | SAMPLE_VARIABLES};
    bool from_environment = false;
    struct session *session =
        cores_read(cores->items, cores->count, &request, all_collectors, &from_environment, err);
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
    core_list *cores = state;
    array_each (core, cores)
        file_close(&core->fd);
    array_free(cores);
}

const struct reader core_reader = {
    .name = "a core file",
    .recognise = recognise,
    .state_size = sizeof(core_list),
    .add = add,
    .finish = finish,
    .release = release,
    .finish_names_file = true,
};
