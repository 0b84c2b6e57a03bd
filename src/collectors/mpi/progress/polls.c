#include "collectors/mpi/progress/polls.h"

enum { MAX_POLLED_REQUESTS = 1024, MAX_GAPS = 1024 };

static void merge_requests(struct polls *polls, const struct call_arguments *next)
{
    struct call_arguments *common = &polls->arguments;
    size_t before = common->requests.count;
    common->has_all_requests &= next->has_all_requests;
    array_each (request, &next->requests) {
        if (words_contain(&common->requests, *request))
            continue;
        if (next->requests_are_fortran == common->requests_are_fortran &&
            common->requests.count < MAX_POLLED_REQUESTS)
            array_push(&common->requests, *request);
        else
            common->has_all_requests = false;
    }
    polls->novel += polls->described && common->requests.count > before;
}

void polls_add(struct polls *polls, const struct mpi_call *call, uint32_t count,
               const struct call_arguments *arguments)
{
    if (!polls->call)
        polls->call = call;
    polls->count += count;
    struct call_arguments *common = &polls->arguments;
    if (!arguments)
        return;
    if (!polls->described)
        *common = (struct call_arguments){.peer = arguments->peer,
                                          .tag = arguments->tag,
                                          .object = arguments->object,
                                          .subject = arguments->subject,
                                          .requests_are_fortran = arguments->requests_are_fortran,
                                          .has_all_requests = true};
    argument_keep_if_equal(&common->peer, &arguments->peer);
    argument_keep_if_equal(&common->tag, &arguments->tag);
    argument_keep_if_equal(&common->object, &arguments->object);
    merge_requests(polls, arguments);
    polls->described++;
}

void polls_add_gap(struct polls *polls, uint64_t nanoseconds)
{
    uint64_t microseconds = nanoseconds / 1000 + 1;
    if (polls->gaps_us.count < MAX_GAPS && microseconds <= UINT32_MAX)
        array_push(&polls->gaps_us, (uint32_t)microseconds);
}

uint32_t polls_median_gap_us(struct polls *polls)
{
    array_sort(&polls->gaps_us, id_compare);
    return polls->gaps_us.count ? polls->gaps_us.items[polls->gaps_us.count / 2] : 0;
}

struct call_arguments polls_common_arguments(const struct polls *polls)
{
    struct call_arguments common = call_arguments_copy(&polls->arguments);
    /* A loop over requests has been seen whole only when it has long repeated itself. */
    common.has_all_requests &= polls->described >= 4 * (polls->novel + 1);
    if (polls->described < 2)
        common.peer.is_known = common.tag.is_known = false;
    return common;
}

void polls_free(struct polls *polls)
{
    call_arguments_free(&polls->arguments);
    array_free(&polls->gaps_us);
}
