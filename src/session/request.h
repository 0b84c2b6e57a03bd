/* What a sample should gather. A zeroed request asks for every thread of every rank, at once. */
#pragma once

#include "base/codec.h"
#include "session/sample.h"

struct sample_request {
    uint32_t contents;    /* enum sample_contents */
    uint32_t observe_ms;  /* watch for this long, and say what moved */
    bool measure_cpu;     /* take a moment to measure CPU shares, unless the last sample serves */
    bool no_stop;         /* never stop a thread */
    struct rankset ranks; /* empty: all */
    /* With observe_ms: add proof rows. An observation without this starts the proof afresh. */
    bool seeks_proof;
    struct rankset suspects; /* whose memory and registers the proof covers */
    string_list names;       /* with SAMPLE_ANSWERS: see session/value_path.h */
    /* If set, other hosts are not waited for. Borrowed, and not sent to the agents. */
    const string_list *hosts;
};

/* A copy to release with request_free. */
struct sample_request request_copy(const struct sample_request *request);
void request_free(struct sample_request *request);

/* Turns it into a request for a quick sample: the same ranks' stacks, and no other evidence. */
void request_make_quick(struct sample_request *request);

bool request_wants_rank(const struct sample_request *request, uint32_t rank);

void request_encode(const struct sample_request *request, struct buffer *out);

/* Marks `in` as failed on bad input. Release the result either way. */
struct sample_request request_decode(struct decoder *in);
