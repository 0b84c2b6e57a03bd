#include "diagnose/places.h"

#include "base/text.h"
#include "runtimes/libraries.h"

/* How well a frame serves to tell the user where a rank is. */
enum familiarity { FOREIGN, NAMELESS, NAMED, WITH_SOURCE };

struct frame_facts {
    const struct mpi_call *call;
    const char *device;
    uint8_t familiarity;
    bool in_mpi, in_openmp, enters_handler;
};

static bool is_openmp_runtime(const char *path)
{
    const char *file = text_basename(path);
    return text_starts_with(file, "libgomp") || text_starts_with(file, "libomp") ||
           text_starts_with(file, "libiomp") || text_starts_with(file, "libnvomp");
}

/* Headers and Python's own modules have source lines, but are not the user's. */
static bool is_users_source(const char *file)
{
    return *file && !text_starts_with(file, "/usr/include/") && !strstr(file, "/include/c++/") &&
           !strstr(file, "/lib/python") && file[0] != '<';
}

static struct frame_facts frame_examine(const struct session *session, const struct frame *frame)
{
    const char *function = session_string(session, frame->function);
    const char *path = session_string(session, session_module(session, frame->module)->path);
    struct frame_facts facts = {
        .call = frame->flags & FRAME_MPI_CALL ? mpi_call_find(function) : NULL,
        .device = library_device_name(path),
        .in_mpi = frame->flags & FRAME_MPI,
        .in_openmp = is_openmp_runtime(path),
        .enters_handler = frame->flags & FRAME_MARKER && text_equal(function, "<signal handler>"),
    };
    if (!facts.device)
        facts.device = library_device_of_symbol(function);
    if (frame_is_application(frame) && !facts.device && !facts.in_openmp) {
        bool has_source = is_users_source(session_string(session, frame->file));
        facts.familiarity = !*function ? NAMELESS : has_source ? WITH_SOURCE : NAMED;
    }
    return facts;
}

static struct place place_descend(struct place place, stack_id stack,
                                  const struct frame_facts *frame, enum familiarity of_site)
{
    place.in_handler |= frame->enters_handler;
    /* A device runtime that is linked statically has frames that pass for the application's. */
    if (place.device)
        return place;
    if (frame->familiarity != FOREIGN) {
        if (place.call)
            place.enclosing = place.call;
        if (frame->familiarity >= of_site)
            place.site = stack;
        place.call = NULL;
        place.in_application = true;
        place.in_mpi = place.in_openmp = false;
    } else if (frame->device && !place.in_mpi) {
        place.device = frame->device;
        place.device_call = stack;
    } else {
        if (!place.call)
            place.call = frame->call;
        place.in_mpi |= frame->in_mpi;
        place.in_openmp |= frame->in_openmp;
    }
    return place;
}

struct place *places_create(const struct session *session)
{
    uint32_t frame_count = session_pool_limit(session, POOL_FRAME);
    AUTO_FREE struct frame_facts *frames = xcalloc(frame_count, sizeof *frames);
    for (frame_id id = 1; id < frame_count; id++)
        frames[id] = frame_examine(session, session_frame(session, id));

    uint32_t stack_count = session_pool_limit(session, POOL_STACK);
    struct place *places = xcalloc(stack_count, sizeof *places);
    for (stack_id id = 1; id < stack_count; id++) {
        const struct stack *stack = session_stack(session, id);
        struct place caller = places[stack->caller]; /* a caller's id is always lower */
        frame_id site = session_stack(session, caller.site)->frame;
        places[id] = place_descend(caller, id, &frames[stack->frame], frames[site].familiarity);
    }
    return places;
}
