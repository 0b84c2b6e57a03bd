#include "collectors/mpi/code.h"

enum question { ASK_PRELUDE, ASK_HOMES, ASK_LOOP };

struct place {
    const struct object *object;
    enum question question;
    uint64_t entry, pc;
    bool in_call;
    union {
        struct prelude prelude;
        struct argument_homes homes;
        struct loop loop;
    };
};

struct code_cache {
    struct decoder *decoder;
    bool tried_decoder;
    ARRAY(struct place *) places;
};

struct code_cache *code_cache_create(void)
{
    return xcalloc(1, sizeof(struct code_cache));
}

void code_cache_destroy(struct code_cache *cache)
{
    array_each (place, &cache->places)
        free(*place);
    array_free(&cache->places);
    decoder_close(cache->decoder);
    free(cache);
}

bool code_cache_lacks_decoder(const struct code_cache *cache)
{
    return cache->tried_decoder && !cache->decoder;
}

static void analyse(struct code_cache *cache, struct object *object, struct place *place)
{
    if (!cache->tried_decoder)
        cache->decoder = decoder_open();
    cache->tried_decoder = true;
    struct routine routine;
    uint64_t inside = place->question == ASK_HOMES ? place->entry : place->pc - 1;
    if (routine_decode(&routine, cache->decoder, object, inside)) {
        if (place->question == ASK_HOMES)
            callee_find_homes(&routine, place->entry, place->pc, place->in_call, &place->homes);
        else if (place->question == ASK_PRELUDE)
            caller_find_prelude(&routine, place->pc, &place->prelude);
        else
            place->loop = loop_around(&routine, object, place->pc);
    }
    routine_free(&routine);
}

static const struct place *place_of(struct code_cache *cache, const struct native_frame *frame,
                                    enum question question, uint64_t entry)
{
    static const struct place nothing;
    bool in_call = frame->pc != frame->lookup_pc;
    if (!frame->module || (question != ASK_HOMES && !in_call))
        return &nothing;
    const struct loaded_module *module = frame->module;
    struct place key = {.object = module->object,
                        .question = question,
                        .entry = entry ? entry - module->bias : 0,
                        .pc = frame->pc - module->bias,
                        .in_call = in_call};
    array_each (known, &cache->places)
        if ((*known)->object == key.object && (*known)->question == question &&
            (*known)->entry == key.entry && (*known)->pc == key.pc && (*known)->in_call == in_call)
            return *known;
    struct place *place = xmemdup(&key, sizeof key);
    array_push(&cache->places, place);
    analyse(cache, module->object, place);
    return place;
}

void code_passed_by(struct code_cache *cache, const struct snapshot *snapshot, size_t caller,
                    struct passed_values *passed)
{
    caller_replay(&place_of(cache, &snapshot->frames[caller], ASK_PRELUDE, 0)->prelude, snapshot,
                  caller, passed);
}

const struct argument_homes *code_homes_in(struct code_cache *cache,
                                           const struct native_frame *frame, uint64_t entry)
{
    return &place_of(cache, frame, ASK_HOMES, entry)->homes;
}

struct loop code_loop_around(struct code_cache *cache, const struct native_frame *frame)
{
    return place_of(cache, frame, ASK_LOOP, 0)->loop;
}
