#include "collectors/mpi/polls.h"

#include "base/hash.h"

enum {
    MAX_SUBJECTS = 1024,
    /* A loop has been seen whole only when it has repeated itself this often. */
    ENOUGH_REPEATS = 4,
    /* A read of more elements fetches data, not a flag. */
    LARGEST_FLAG = 16,
};

void polls_free(struct polls *polls)
{
    for (size_t kind = 0; kind < POLL_KIND_COUNT; kind++)
        array_free(&polls->series[kind].subjects);
}

static enum poll_kind kind_of(const struct mpi_call *call)
{
    if (call->kind != CALL_POLL)
        return POLL_WINDOW;
    if (mpi_call_takes_requests(call))
        return POLL_REQUESTS;
    return mpi_call_argument(call, ARGUMENT_PEER) >= 0 ? POLL_PROBE : POLL_OTHER;
}

static void tally_add(struct tally *tally, const struct argument *argument)
{
    if (!argument->is_known)
        return;
    if (!tally->count++)
        tally->first = *argument;
    tally->varies |=
        argument->is_fortran == tally->first.is_fortran && argument->value != tally->first.value;
}

static struct argument tally_result(const struct tally *tally, uint32_t least_count)
{
    return tally->count >= least_count && !tally->varies ? tally->first : (struct argument){0};
}

static void add_subjects(struct poll_series *series, const uint64_t *subjects, size_t count,
                         bool are_fortran)
{
    size_t before = series->subjects.count;
    if (!before)
        series->are_fortran = are_fortran;
    for (size_t i = 0; i < count; i++) {
        if (words_contain(&series->subjects, subjects[i]))
            continue;
        if (are_fortran == series->are_fortran && series->subjects.count < MAX_SUBJECTS)
            array_push(&series->subjects, subjects[i]);
        else
            series->has_lost_subjects = true;
    }
    series->novel += series->described++ && series->subjects.count > before;
}

static bool has_all_subjects(const struct poll_series *series)
{
    return !series->has_lost_subjects &&
           (series->is_exact ||
            series->described >= ENOUGH_REPEATS * (series->novel + series->unreadable + 1));
}

static bool is_small_plain_read(const struct mpi_library *library, const struct mpi_call *call,
                                const struct call_arguments *arguments)
{
    const struct argument *count = &arguments->count, *operation = &arguments->operation;
    if (mpi_call_argument(call, ARGUMENT_COUNT) >= 0 &&
        (!count->is_known || count->value > LARGEST_FLAG))
        return false;
    if (mpi_call_argument(call, ARGUMENT_OPERATION) >= 0)
        return operation->is_known && !operation->is_fortran && operation->value == library->no_op;
    return !mpi_call_has(call, TRAIT_SWAPS);
}

static void series_add(struct poll_series *series, const struct mpi_call *call,
                       const struct call_arguments *arguments)
{
    /* The name says whether the loop needs all of its requests, and one other test says no. */
    if (!series->call || mpi_call_has(series->call, TRAIT_TESTS_ALL) ||
        series->call->kind == CALL_LOCAL)
        series->call = call;
    tally_add(&series->peer, &arguments->peer);
    tally_add(&series->tag, &arguments->tag);
    tally_add(&series->object, &arguments->object);
    if (kind_of(call) != POLL_REQUESTS)
        return;
    if (arguments->has_all_requests || arguments->requests.count)
        add_subjects(series, arguments->requests.items, arguments->requests.count,
                     arguments->requests_are_fortran);
    else
        series->unreadable++;
    series->has_lost_subjects |= arguments->requests.count && !arguments->has_all_requests;
}

void polls_add(struct polls *polls, const struct mpi_library *library, const struct mpi_call *call,
               const struct call_arguments *arguments, bool is_entry)
{
    struct poll_series *series = &polls->series[kind_of(call)];
    series_add(series, call, arguments);
    if (kind_of(call) == POLL_WINDOW && is_entry) {
        uint64_t identity =
            hash_mix(hash_mix(0, arguments->target.value), arguments->displacement.value);
        add_subjects(series, &identity, 1, false);
        polls->may_do_more_than_poll |= !is_small_plain_read(library, call, arguments);
    }
}

void polls_add_window(struct polls *polls, const struct call_arguments *arguments)
{
    tally_add(&polls->series[POLL_WINDOW].object, &arguments->object);
}

/* Whether the code gives all that matters of a poll's arguments. */
static bool is_exact(const struct loop_poll *poll)
{
    const struct call_arguments *arguments = &poll->arguments;
    if (kind_of(poll->call) == POLL_WINDOW)
        return poll->call->kind == CALL_LOCAL ||
               (arguments->target.is_known && arguments->displacement.is_known);
    return arguments->has_all_requests ||
           (arguments->peer.is_known && arguments->tag.is_known && arguments->object.is_known);
}

static void add_kind(struct polls *polls, const struct mpi_library *library,
                     const struct polling_loop *loop, enum poll_kind kind)
{
    struct poll_series *series = &polls->series[kind];
    size_t count = 0, exact_count = 0;
    array_each (poll, &loop->polls) {
        if (kind_of(poll->call) != kind)
            continue;
        series_add(series, poll->call, &poll->arguments);
        count++;
        exact_count += is_exact(poll);
        polls->may_do_more_than_poll |=
            kind == POLL_WINDOW && !is_small_plain_read(library, poll->call, &poll->arguments);
    }
    series->is_exact = count && exact_count == count;
}

void polls_add_loop(struct polls *polls, const struct mpi_library *library,
                    const struct polling_loop *loop)
{
    for (enum poll_kind kind = 0; kind < POLL_KIND_COUNT; kind++)
        add_kind(polls, library, loop, kind);
}

const struct mpi_call *polls_call(const struct polls *polls)
{
    for (size_t kind = 0; kind < POLL_KIND_COUNT; kind++)
        if (polls->series[kind].call)
            return polls->series[kind].call;
    return NULL;
}

bool polls_only_reread(const struct polls *polls)
{
    return !polls->may_do_more_than_poll && has_all_subjects(&polls->series[POLL_WINDOW]);
}

struct call_arguments polls_arguments(const struct polls *polls, unsigned *flags)
{
    const struct poll_series *tests = &polls->series[POLL_REQUESTS],
                             *probes = &polls->series[POLL_PROBE];
    enum poll_kind kind = kind_of(polls_call(polls));
    if (kind > POLL_PROBE)
        return (struct call_arguments){.object = tally_result(&polls->series[kind].object, 1),
                                       .subject = SUBJECT_WINDOW};
    /* With polls of a further kind, what these wait for is not all. */
    bool is_all = !polls->series[POLL_OTHER].call && !polls->series[POLL_WINDOW].call;
    uint32_t least_count = probes->is_exact ? 1 : 2;
    struct call_arguments result = {.object = tally_result(&probes->object, 1),
                                    .subject = SUBJECT_COMM};
    if (is_all) {
        *(tests->call ? &result.source : &result.peer) = tally_result(&probes->peer, least_count);
        *(tests->call ? &result.source_tag : &result.tag) = tally_result(&probes->tag, least_count);
    }
    result.requests = tests->subjects;
    result.requests_are_fortran = tests->are_fortran;
    result.has_all_requests = is_all && has_all_subjects(tests);
    *flags |= tests->call && probes->call ? CALL_ALSO_PROBES : 0;
    return result;
}
