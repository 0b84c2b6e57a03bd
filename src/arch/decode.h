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

struct operand {
    uint8_t kind; /* enum operand_kind */
    uint8_t size; /* in bytes; a register operand has 4 or 8. To write 4 clears the rest */
    uint8_t base; /* a DWARF register number, or BASE_ */
    uint8_t index;
    uint8_t scale;
    int64_t value; /* the constant or the displacement */
};

struct instruction {
    uint64_t offset; /* in the module */
    uint8_t length;
    uint8_t opcode;   /* enum opcode */
    bool is_joined;   /* can be reached other than from the instruction before it */
    bool is_case;     /* a jump table leads here */
    uint32_t written; /* a bit for each general register that may change */
    struct operand target, source;
};

struct decoder;

/* Loads Capstone. NULL in a build without it, or on a host that lacks the library. */
struct decoder *decoder_open(void);
void decoder_close(struct decoder *decoder);

/* Decodes the first instruction of `bytes`; false if it is not one that Capstone knows. */
bool decoder_read(struct decoder *decoder, const unsigned char *bytes, size_t size, uint64_t offset,
                  struct instruction *instruction);

/* If `code`, found at `address`, is a stub of the procedure linkage table: the address of the slot
 * that it jumps through. Else 0. */
uint64_t linkage_stub_slot(const unsigned char code[LINKAGE_STUB_BYTES], uint64_t address);

/* Whether the function whose `size` bytes lie at `address` has a jump straight to `destination`.
 * This needs no decoder. */
bool function_jumps_to(const unsigned char *code, size_t size, uint64_t address,
                       uint64_t destination);

/* From `start` on, every `stride` bytes, 32 signed bits give a case's distance from `base`. */
struct jump_table {
    uint64_t start, stride, base;
};

/* False if the operand cannot be the address of a switch's table. */
bool jump_table_at(const struct operand *operand, struct jump_table *table);
