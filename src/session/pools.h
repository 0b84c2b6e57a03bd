/* The things that a session stores once and names by id. Equal records get equal ids, and a
 * pointer to one stays valid as long as its session. Records have no padding. */
#pragma once

#include "base/intern.h"
#include "base/rankset.h"
#include "session/schema.h"

struct session;

enum module_flags {
    MODULE_HAS_LINES = 1 << 0,  /* its debug information was read */
    MODULE_SYSTEM = 1 << 1,     /* not the user's code: its lines are read only on request */
    MODULE_EXECUTABLE = 1 << 2, /* the program itself */
    MODULE_REPLACED = 1 << 3,   /* the file at its path is no longer the one that runs */
};

struct module {
    string_id path;
    string_id build_id; /* in hex */
    uint64_t size;
    int64_t modified; /* seconds since 1970 */
    uint64_t flags;
};

/* A frame with none of SYSTEM, MPI and MARKER is the application's. */
enum frame_flags {
    FRAME_SYSTEM = 1 << 0,   /* the C library, or a language's or a device's runtime */
    FRAME_MPI = 1 << 1,      /* the MPI library, or what it runs on */
    FRAME_MPI_CALL = 1 << 2, /* with FRAME_MPI: one of the standard's functions */
    FRAME_INLINED = 1 << 3,  /* into the frame above it */
    FRAME_PYTHON = 1 << 4,
    FRAME_EXACT = 1 << 5,   /* the offset is the next instruction to run, not a return address */
    FRAME_MARKER = 1 << 6,  /* not code: its function says something, as "<signal handler>" */
    FRAME_REGION = 1 << 7,  /* the body of an OpenMP construct in its function */
    FRAME_GUESSED = 1 << 8, /* found without unwind tables: frames that it called may be missing */
};

#define SIGNAL_HANDLER_MARKER "<signal handler>"

struct frame {
    uint64_t offset; /* the address in the module's file; without a module, in the process */
    module_id module;
    string_id function; /* 0 in stripped code */
    string_id file;     /* as full a path as is known */
    uint32_t line;
    uint32_t function_offset; /* from the start of its function; 0 if that is not known */
    uint32_t flags;
};

/* A stack is its innermost frame and the stack of that frame's caller. */
struct stack {
    stack_id caller;
    frame_id frame;
    uint32_t depth; /* in frames */
};

enum comm_flags {
    COMM_HAS_CONTEXT = 1 << 0,
    COMM_INTER = 1 << 1, /* `members` is the local group, and `remote` the other */
    COMM_WORLD = 1 << 2,
    COMM_PROCESS_GROUP = 1 << 3, /* PyTorch's; its context is a hash of its name */
};

/* Siblings of one split share a context, so it takes context and members to tell two apart. */
struct comm {
    uint64_t context;
    uint64_t order;     /* a hash of the members in rank order; 0 if they ascend */
    rankset_id members; /* world ranks; 0 if not known */
    rankset_id remote;
    string_id name;
    uint32_t flags;
};

extern const struct schema module_schema, frame_schema, stack_schema, comm_schema;

/* The schema of a pool of records; NULL for strings and rank sets. */
const struct schema *pool_schema(enum pool pool);

/* Adding never fails. NULL, "" and zeroed records give id 0. */
string_id session_add_string(struct session *session, const char *text);
string_id session_add_stringf(struct session *session, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
rankset_id session_add_rankset(struct session *session, const struct rankset *set);
module_id session_add_module(struct session *session, const struct module *module);
frame_id session_add_frame(struct session *session, const struct frame *frame);
stack_id session_add_stack(struct session *session, stack_id caller, frame_id frame);
comm_id session_add_comm(struct session *session, const struct comm *comm);

/* Any record, by its pool. */
uint32_t session_add_record(struct session *session, enum pool pool, const void *record);

/* Never NULL: id 0 gives "" or a zeroed record. */
const char *session_string(const struct session *session, string_id id);
const struct module *session_module(const struct session *session, module_id id);
const struct frame *session_frame(const struct session *session, frame_id id);
const struct stack *session_stack(const struct session *session, stack_id id);
const struct comm *session_comm(const struct session *session, comm_id id);

/* Whether two ranks speak of one communicator. Equal ids do not tell: each may name it as it likes,
 * and the two ends of an intercommunicator describe it differently. */
enum comm_likeness { COMMS_DIFFER, COMMS_MAY_BE_ONE, COMMS_ARE_ONE };
enum comm_likeness session_compare_comms(const struct session *session, comm_id first,
                                         comm_id second);

/* A view into the session: neither change nor free it. */
struct rankset session_rankset(const struct session *session, rankset_id id);

/* The innermost frame of a stack. */
const struct frame *session_stack_frame(const struct session *session, stack_id id);

/* Replaces what `frames` holds with the stack's frames, outermost first. */
void session_stack_frames(const struct session *session, stack_id id, id_array *frames);

/* One more than the highest id of a pool. */
uint32_t session_pool_limit(const struct session *session, enum pool pool);

static inline bool frame_is_application(const struct frame *frame)
{
    return !(frame->flags & (FRAME_SYSTEM | FRAME_MPI | FRAME_MARKER));
}
