/*
 * How to get from one frame to its caller. libdw interprets the call frame information once for
 * each distinct place in a file, and every rank on the host then shares the result.
 */
#pragma once

#include "sampler/process/state.h"
#include "symbols/object.h"

#include <elfutils/libdw.h>

enum rule_kind {
    RULE_UNKNOWN,
    RULE_SAME,
    RULE_AT_CFA,        /* stored at the CFA plus `offset` */
    RULE_REGISTER,      /* the value of register `number` plus `offset` */
    RULE_EXPRESSION,    /* stored at the address that the operations give */
    RULE_EXPRESSION_IS, /* the value that they give */
};

struct rule {
    unsigned char kind;
    unsigned char number;
    unsigned short operation_count;
    int32_t offset;
    Dwarf_Op *operations;
};

struct frame_rule {
    struct object_symbol symbol; /* its name is NULL in stripped code */
    bool is_mpi_call;            /* the library's own, not a profiler's wrapper */
    bool stands_in_for_runtime;
    bool is_device_call;
    bool has_cfi;
    bool is_signal_return;
    struct rule cfa;
    struct rule registers[REGISTER_COUNT]; /* the pc's is RULE_UNKNOWN in an outermost frame */
    uint32_t session_id;                   /* in the reply that is being built, or 0 */
};

/* Never NULL. Valid until rule_cache_begin_sample. */
struct frame_rule *rule_find(struct module_file *file, uint64_t offset);

/* Forgets the session ids, and everything if running code has made the cache large. */
void rule_cache_begin_sample(struct rule_cache *cache);
void rule_cache_free(struct rule_cache *cache);

struct rule_inputs {
    const struct registers *registers;
    uint64_t cfa;
    bool (*read)(void *context, uint64_t address, uint64_t *word);
    void *context;
    bool lacked_register; /* set when that is why a rule failed */
};

/* The value that a rule other than RULE_SAME yields. */
bool rule_apply(const struct rule *rule, struct rule_inputs *inputs, uint64_t *value);
