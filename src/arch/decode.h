/* Instructions, reduced to what is needed to follow an integer through registers and memory. Each
 * processor has its decode.c; the analyses of code.h see only this form. */
#pragma once

#include "cpu_calls.h"

#include <stddef.h>

enum opcode {
    OP_OTHER, /* spoils `written`, and `target` if that is memory */
    OP_MOVE,
    OP_SIGN_EXTEND, /* from 32 bits to 64 */
    OP_LOAD_ADDRESS,
    OP_ADD,
    OP_SUBTRACT,
    OP_AND,
    OP_XOR,
    OP_PUSH,
    OP_POP,
    OP_CALL, /* this and the jumps have their destination in `source` */
    OP_JUMP,
    OP_BRANCH,
    OP_STOP, /* a return or a trap */
};

enum operand_kind { OPERAND_NONE, OPERAND_REGISTER, OPERAND_CONSTANT, OPERAND_MEMORY };

enum {
    BASE_NONE = GENERAL_REGISTERS,
    BASE_MODULE, /* pc-relative: `value` is an offset in the module */
    BASE_OPAQUE, /* thread-local, or otherwise beyond us */
};

/* How much of an index register counts: all, or 32 bits. */
enum index_form { INDEX_WHOLE, INDEX_UNSIGNED, INDEX_SIGNED };

struct operand {
    uint8_t kind; /* enum operand_kind */
    uint8_t size; /* in bytes; a register operand has 4 or 8. To write 4 clears the rest */
    uint8_t base; /* a DWARF register number, or BASE_ */
    uint8_t index;
    uint8_t index_form; /* enum index_form */
    int8_t scale;
    int64_t value; /* the constant or the displacement */
};

/* One that does several things becomes several steps at one offset. Only the last has a length. */
struct instruction {
    uint64_t offset; /* in the module */
    uint8_t length;
    uint8_t opcode;   /* enum opcode */
    bool is_joined;   /* can be reached other than from the instruction before it */
    bool is_case;     /* a jump table leads here */
    bool is_partial;  /* loads the upper part of an address, to which the rest may yet be added */
    uint32_t word;    /* its encoding, where that has a fixed size */
    uint32_t written; /* a bit for each general register that may change */
    struct operand target, source;
};

struct decoder;

/* NULL if this processor needs Capstone, and the build or the host lacks it. */
struct decoder *decoder_open(void);
void decoder_close(struct decoder *decoder);

enum { MAX_STEPS = 3 };

/* Decodes the first instruction of `bytes`. Gives the number of steps, or 0 if it cannot. */
size_t decoder_read(struct decoder *decoder, const unsigned char *bytes, size_t size,
                    uint64_t offset, struct instruction steps[MAX_STEPS]);

/* If `code`, found at `address`, is a stub of the procedure linkage table: the address of the slot
 * that it jumps through. Else 0. */
uint64_t linkage_stub_slot(const unsigned char code[LINKAGE_STUB_BYTES], uint64_t address);

/* If it is a veneer, which a linker adds for a call that cannot reach: where it leads. Else 0. */
uint64_t veneer_destination(const unsigned char code[LINKAGE_STUB_BYTES], uint64_t address);

/* Whether the function whose `size` bytes lie at `address` has a jump straight to `destination`.
 * This needs no decoder. */
bool function_jumps_to(const unsigned char *code, size_t size, uint64_t address,
                       uint64_t destination);

/* From `start` on, every `stride` bytes, an entry of `size` bytes gives a case's distance from
 * `base`, in units of `scale` bytes. */
struct jump_table {
    uint64_t start, stride, base;
    uint64_t count; /* the most that there can be */
    uint8_t size, scale;
    bool is_signed;
};

enum table_search {
    TABLE_NONE,
    TABLE_POSSIBLE,
    TABLE_WITHOUT_START, /* its address comes from memory */
    TABLE_UNKNOWN,       /* a jump is computed in some other way */
};

/* Whether the instruction at `index` may be using a switch's table. */
enum table_search jump_table_at(const struct instruction *instructions, size_t count, size_t index,
                                struct jump_table *table);
