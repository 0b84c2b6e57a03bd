#include "sampler/unwind/last_resort.h"

#ifdef HAVE_LIBUNWIND

#include <dlfcn.h>
#include <libunwind.h>
#include <pthread.h>

#include "arch/abi.h"

/* The header turns each name into that of this processor's library. */
#define QUOTE(name) #name
#define FIND(library, function) (__typeof__(function) *)dlsym(library, QUOTE(function))

static struct {
    unw_addr_space_t space; /* NULL without the library */
    __typeof__(unw_init_remote) *start;
    __typeof__(unw_step) *step;
    __typeof__(unw_get_reg) *get_register;
    __typeof__(unw_get_save_loc) *get_location;
} unwinder;

struct target {
    const struct frame_recovery *frame;
    const struct registers *registers;
};

/* The tables have been tried. */
static int find_no_tables(unw_addr_space_t space, unw_word_t pc, unw_proc_info_t *info, int whole,
                          void *target)
{
    (void)space, (void)pc, (void)info, (void)whole, (void)target;
    return -UNW_ENOINFO;
}

static int find_no_registered_code(unw_addr_space_t space, unw_word_t *list, void *target)
{
    (void)space, (void)target;
    *list = 0;
    return -UNW_ENOINFO;
}

static int read_word(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int writes,
                     void *argument)
{
    (void)space;
    const struct frame_recovery *frame = ((const struct target *)argument)->frame;
    return !writes && frame->read(frame->context, address, value, sizeof *value) == sizeof *value
               ? 0
               : -UNW_EINVAL;
}

/* libunwind numbers the general registers as DWARF does. */
static int read_register(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value, int writes,
                         void *argument)
{
    (void)space;
    const struct registers *registers = ((const struct target *)argument)->registers;
    if (writes || number < 0 || number >= REGISTER_COUNT ||
        !registers_has(registers, (unsigned)number))
        return -UNW_EBADREG;
    *value = registers->value[number];
    return 0;
}

static void load(void)
{
    static unw_accessors_t accessors = {.find_proc_info = find_no_tables,
                                        .get_dyn_info_list_addr = find_no_registered_code,
                                        .access_mem = read_word,
                                        .access_reg = read_register};
    void *library = dlopen(LIBUNWIND_SONAME, RTLD_LAZY | RTLD_LOCAL);
    if (!library)
        return;
    __typeof__(unw_create_addr_space) *create = FIND(library, unw_create_addr_space);
    unwinder.start = FIND(library, unw_init_remote);
    unwinder.step = FIND(library, unw_step);
    unwinder.get_register = FIND(library, unw_get_reg);
    unwinder.get_location = FIND(library, unw_get_save_loc);
    if (create && unwinder.start && unwinder.step && unwinder.get_register && unwinder.get_location)
        unwinder.space = create(&accessors, 0);
}

bool last_resort_step(const struct frame_recovery *frame, struct registers *registers)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!registers_has(registers, REGISTER_FP))
        return false;
    pthread_once(&once, load);
    struct target target = {frame, registers};
    unw_cursor_t cursor;
    unw_word_t pc, base;
    unw_save_loc_t saved;
    if (!unwinder.space || unwinder.start(&cursor, unwinder.space, &target) != 0 ||
        unwinder.step(&cursor) <= 0 || unwinder.get_register(&cursor, UNW_REG_IP, &pc) != 0 ||
        unwinder.get_register(&cursor, REGISTER_FP, &base) != 0 ||
        unwinder.get_location(&cursor, UNW_REG_IP, &saved) != 0 || saved.type != UNW_SLT_MEMORY)
        return false;
    pc = abi_code_address(pc);
    if (saved.u.addr < frame->sp || !recover_is_return_address(frame, pc))
        return false;
    /* Before version 1.7 its own stack pointer leaves out the frame's variables. */
    *registers = (struct registers){.known = 0};
    registers_set(registers, REGISTER_SP, saved.u.addr + sizeof pc);
    registers_set(registers, REGISTER_FP, base);
    registers_set(registers, REGISTER_PC, pc);
    return true;
}

#else

bool last_resort_step(const struct frame_recovery *frame, struct registers *registers)
{
    (void)frame, (void)registers;
    return false;
}

#endif
