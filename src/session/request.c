#include "session/request.h"

struct sample_request request_copy(const struct sample_request *request)
{
    struct sample_request copy = *request;
    copy.ranks = rankset_copy(&request->ranks);
    copy.suspects = rankset_copy(&request->suspects);
    copy.names = (string_list){0};
    array_each (name, &request->names)
        array_push(&copy.names, xstrdup(*name));
    return copy;
}

void request_free(struct sample_request *request)
{
    rankset_free(&request->ranks);
    rankset_free(&request->suspects);
    string_list_free(&request->names);
}

void request_make_quick(struct sample_request *request)
{
    request->contents &= SAMPLE_SYSTEM_LINES;
    request->observe_ms = 0;
    request->measure_cpu = false;
}

bool request_wants_rank(const struct sample_request *request, uint32_t rank)
{
    return rankset_is_empty(&request->ranks) || rankset_contains(&request->ranks, rank);
}

void request_encode(const struct sample_request *request, struct buffer *out)
{
    codec_put_number(out, request->contents);
    codec_put_number(out, request->observe_ms);
    codec_put_number(out, request->no_stop);
    codec_put_number(out, request->measure_cpu);
    codec_put_rankset(out, &request->ranks);
    codec_put_number(out, request->seeks_proof);
    codec_put_rankset(out, &request->suspects);
    codec_put_number(out, request->names.count);
    array_each (name, &request->names)
        codec_put_text(out, *name);
}

struct sample_request request_decode(struct decoder *in)
{
    struct sample_request request = {0};
    request.contents = (uint32_t)codec_get_bounded(in, UINT32_MAX);
    request.observe_ms = (uint32_t)codec_get_bounded(in, UINT32_MAX);
    request.no_stop = codec_get_bounded(in, 1);
    request.measure_cpu = codec_get_bounded(in, 1);
    request.ranks = codec_get_rankset(in);
    request.seeks_proof = codec_get_bounded(in, 1);
    request.suspects = codec_get_rankset(in);
    for (uint64_t left = codec_get_bounded(in, decoder_left(in)); left > 0 && !in->failed; left--)
        array_push(&request.names, codec_get_text(in));
    return request;
}
