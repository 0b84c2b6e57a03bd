/* Tells the ranks that an exception has led astray from those that carry on inside a handler. */
#include "base/hash.h"
#include "base/map.h"
#include "diagnose/analysis/ranks.h"

/* Hashes of a wait's line in the application, and of all its lines that lead there. */
struct whereabouts {
    uint64_t place, path;
};

static struct whereabouts whereabouts_of(const struct sampled_job *job, const struct wait *wait)
{
    const struct session *session = job->session;
    struct whereabouts found = {0};
    for (stack_id at = thread_position(job, wait->thread)->site; at;
         at = session_stack(session, at)->caller) {
        const struct frame *frame = session_stack_frame(session, at);
        if (frame->line && frame_is_application(frame))
            found.path = hash_mix(found.path, map_key(frame->file, frame->line));
        found.place = found.place ? found.place : found.path;
    }
    return found;
}

/* Where the ranks without an exception wait: 1 + one such rank, by place and by path. */
struct course {
    struct map places, paths;
};

static struct course course_of(const struct sampled_job *job, const struct ranks *ranks)
{
    struct course course = {0};
    for (uint32_t rank = 0; rank < job->size; rank++) {
        if (ranks->states[rank].raiser || !rank_wait(ranks, rank))
            continue;
        const struct whereabouts own = whereabouts_of(job, rank_wait(ranks, rank));
        *map_slot(&course.places, own.place) = rank + 1;
        *map_slot(&course.paths, own.path) = rank + 1;
    }
    return course;
}

/* Its handler has called the code that the others run, as a fallback does. If it came by their very
 * path, it is in a `finally` or at the end of a `with`, and has skipped the rest of the block. */
static bool has_rejoined(const struct sampled_job *job, const struct ranks *ranks,
                         const struct course *course, uint32_t rank)
{
    const struct wait *wait = rank_wait(ranks, rank);
    const struct whereabouts own = wait ? whereabouts_of(job, wait) : (struct whereabouts){0};
    const uint64_t *other = own.place ? map_find(&course->places, own.place) : NULL;
    return other && !map_find(&course->paths, own.path) &&
           session_compare_comms(job->session, wait->group,
                                 rank_wait(ranks, (uint32_t)*other - 1)->group) != COMMS_DIFFER;
}

void ranks_note_exceptions(const struct sampled_job *job, struct ranks *ranks)
{
    uint64_t count = 0;
    for (uint32_t rank = 0; rank < job->size; rank++) {
        struct rank_state *state = &ranks->states[rank];
        if (!state->thread)
            continue;
        const struct thread_row *main = sample_main_thread(job->sample, rank);
        const struct thread_row *thread = main && main->exception ? main : state->thread;
        state->raiser = thread->exception ? thread : NULL;
        count += state->raiser != NULL;
    }
    /* Where most ranks are in a handler, that is the program's ordinary course. */
    if (!count || 2 * count > job->size)
        return;
    struct course course = course_of(job, ranks);
    for (uint32_t rank = 0; rank < job->size; rank++) {
        struct rank_state *state = &ranks->states[rank];
        state->has_left |= state->raiser && !has_rejoined(job, ranks, &course, rank);
    }
    map_free(&course.places);
    map_free(&course.paths);
}
