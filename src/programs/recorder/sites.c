/* Finds the application's call site. A Fortran binding stands between it and us, and unwinding on
 * every call would be far too slow, so the shape of each binding's frame is learnt once. */
#include "arch/abi.h"
#include "programs/recorder/recorder.h"
#include "runtimes/libraries.h"

#include <link.h>
#include <unwind.h>

enum { KNOWN_ADDRESSES = 1 << 14, PROBES = 16, MOST_BINDING_FRAMES = 4, MOST_FRAME_WORDS = 255 };

/* What is known of a return address: one of these, or two bytes about its binding's frame. The
 * upper is the frame's size, the lower where it keeps its own return address, both in words. */
enum { IS_NEW, IS_APPLICATION, IS_IMPLEMENTATION, IS_OPAQUE_BINDING, FACT_BITS = 16 };

/* Each is an address and its fact in one word, so that threads need no lock. */
static uint64_t known[KNOWN_ADDRESSES];

/* The word that holds the address, else a free one, else the one to give up. */
static uint64_t *slot_of(uintptr_t address)
{
    const size_t first = (size_t)(address * 0x9e3779b97f4a7c15U >> 40);
    for (size_t i = 0; i < PROBES; i++) {
        uint64_t *slot = &known[(first + i) % KNOWN_ADDRESSES];
        const uint64_t entry = __atomic_load_n(slot, __ATOMIC_RELAXED);
        if (!entry || entry >> FACT_BITS == address)
            return slot;
    }
    return &known[first % KNOWN_ADDRESSES];
}

struct module_lookup {
    uintptr_t address;
    unsigned fact;
};

static int classify_module(struct dl_phdr_info *info, size_t size, void *context)
{
    struct module_lookup *lookup = context;
    (void)size;
    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD ||
            lookup->address - info->dlpi_addr - segment->p_vaddr >= segment->p_memsz)
            continue;
        const enum runtime_role role = runtime_of_file(info->dlpi_name)->role;
        if (info->dlpi_addr == mpi.code_base || role == ROLE_TRANSPORT)
            lookup->fact = IS_IMPLEMENTATION;
        else
            lookup->fact = role == ROLE_MPI ? IS_OPAQUE_BINDING : IS_APPLICATION;
        return 1;
    }
    return 0;
}

struct frame_lookup {
    uintptr_t address, sp;
    unsigned fact;
    bool passed;
};

static uintptr_t return_address_at(uintptr_t sp, size_t index)
{
    return abi_code_address(((const uintptr_t *)word_pointer(sp))[index]);
}

/* On x86-64 the return address is a frame's last word. Elsewhere it may be any, and a stale copy
 * may lie beside it, but the true one follows the saved frame pointer that the unwinder gives. */
static unsigned describe_frame(uintptr_t sp, struct _Unwind_Context *caller)
{
    const uintptr_t *words = word_pointer(sp);
    const size_t count = (_Unwind_GetCFA(caller) - sp) / sizeof *words;
    if (count > MOST_FRAME_WORDS)
        return IS_OPAQUE_BINDING;
    for (size_t i = count; i-- > 0;)
        if (return_address_at(sp, i) == _Unwind_GetIP(caller) &&
            (i == count - 1 || (i && words[i - 1] == _Unwind_GetGR(caller, REGISTER_FP))))
            return (unsigned)(count << 8 | i);
    return IS_OPAQUE_BINDING;
}

/* For each frame, the unwinder gives the stack pointer that it had when it made its call. */
static _Unwind_Reason_Code measure_frame(struct _Unwind_Context *frame, void *context)
{
    struct frame_lookup *lookup = context;
    const uintptr_t sp = _Unwind_GetCFA(frame);
    if (lookup->passed) {
        lookup->fact = describe_frame(lookup->sp, frame);
        return _URC_END_OF_STACK;
    }
    lookup->passed = sp == lookup->sp && _Unwind_GetIP(frame) == lookup->address;
    return sp > lookup->sp ? _URC_END_OF_STACK : _URC_NO_REASON;
}

__attribute__((noinline, cold)) static unsigned learn(uintptr_t address, uintptr_t sp)
{
    struct module_lookup module = {address, IS_NEW};
    dl_iterate_phdr(classify_module, &module);
    if (module.fact != IS_OPAQUE_BINDING)
        return module.fact;
    struct frame_lookup frame = {.address = address, .sp = sp, .fact = IS_OPAQUE_BINDING};
    _Unwind_Backtrace(measure_frame, &frame);
    return frame.fact;
}

static unsigned fact_of(uintptr_t address, uintptr_t sp)
{
    uint64_t *slot = slot_of(address);
    const uint64_t entry = __atomic_load_n(slot, __ATOMIC_RELAXED);
    if (entry >> FACT_BITS == address)
        return (uint16_t)entry;
    const unsigned fact = learn(address, sp);
    if (fact != IS_NEW)
        __atomic_store_n(slot, (uint64_t)address << FACT_BITS | fact, __ATOMIC_RELAXED);
    return fact;
}

uintptr_t site_find(uintptr_t return_address, uintptr_t caller_sp)
{
    for (int depth = 0; depth <= MOST_BINDING_FRAMES; depth++) {
        const unsigned fact = fact_of(return_address, caller_sp);
        if (fact == IS_APPLICATION)
            return return_address;
        if (fact <= IS_OPAQUE_BINDING)
            return fact == IS_IMPLEMENTATION && depth == 0 ? SITE_INSIDE_MPI : 0;
        return_address = return_address_at(caller_sp, fact & 0xff);
        caller_sp += (fact >> 8) * sizeof(uintptr_t);
    }
    return 0;
}
