/*
 * For aarch64. Runs the functions of generator/calls.py in the libraries that it is given, stops
 * them at their instructions, and compares what src/arch reads from their code with what is so.
 * Prints each wrong answer, and for each library how many were given. Needs no ptrace.
 */
#include <dlfcn.h>
#include <link.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "arch/code.h"
#include "arch/recover.h"

enum { ARGUMENTS = 12, RUNS = 6, LINK = 30, BREAK = 0xd4200000 };

struct score {
    unsigned asked, given;
};

static struct {
    const char *path;
    uint64_t bias, end;
    unsigned char *copy; /* without breakpoints */
    struct score decoded, passed, held, destinations, named_steps, stripped_steps;
} library;

static struct {
    uint64_t start, size; /* as offsets */
    struct routine routine;
    uint64_t arguments[ARGUMENTS];
    struct registers caller;
} subject;

static uint64_t stack_top;
static unsigned wrong;
int shared[16];

/* ---- what the subjects call ---- */

long lend(void *memory);
long lend(void *memory)
{
    (void)memory;
    return random();
}

void on_probe(const uint64_t *saved);
long probe(void);
long call_subject(const uint64_t *arguments, uint64_t function, uint64_t *saved);
extern const char subject_return[];

__asm__(".macro save_all to\n"
        ".irp n,0,1,2,3,4,5,6,7,19,20,21,22,23,24,25,26,27,28,29,30\n"
        "str x\\n,[\\to,8*\\n]\n"
        ".endr\n"
        ".endm\n"
        ".text\n.globl probe, call_subject, subject_return\n.type probe,%function\n"
        "probe: sub sp,sp,256; save_all sp; mov x0,sp; bl on_probe\n"
        "ldr x30,[sp,240]; add sp,sp,256; mov x0,1; ret\n"
        "call_subject: stp x29,x30,[sp,-16]!; sub sp,sp,32; mov x9,x0; mov x10,x1\n"
        "save_all x2; mov x0,sp; str x0,[x2,248]\n"
        "ldp x0,x1,[x9,64]; stp x0,x1,[sp]; ldp x0,x1,[x9,80]; stp x0,x1,[sp,16]\n"
        "ldp x0,x1,[x9]; ldp x2,x3,[x9,16]; ldp x4,x5,[x9,32]; ldp x6,x7,[x9,48]; blr x10\n"
        "subject_return: add sp,sp,32; ldp x29,x30,[sp],16; ret\n");

/* ---- reading ourselves ---- */

static void *pointer(uint64_t address)
{
    void *result;
    memcpy(&result, &address, sizeof result);
    return result;
}

static bool is_executable(const void *context, uint64_t address)
{
    extern const char __executable_start[], etext[];
    (void)context;
    return address - library.bias < library.end ||
           (address >= (uint64_t)__executable_start && address < (uint64_t)etext);
}

static bool read_all(const void *context, uint64_t address, void *buffer, size_t size)
{
    Dl_info module;
    (void)context;
    if (address - library.bias - subject.start < subject.size)
        address = (uint64_t)library.copy + (address - library.bias);
    else if ((address < (uint64_t)&module || address > stack_top) &&
             address - library.bias >= library.end && !dladdr(pointer(address), &module))
        return false;
    memcpy(buffer, pointer(address), size);
    return true;
}

static size_t read_some(const void *context, uint64_t address, void *buffer, size_t size)
{
    return read_all(context, address, buffer, size) ? size : 0;
}

static const unsigned char *bytes_at(const struct object *object, uint64_t offset,
                                     size_t *available)
{
    (void)object;
    *available = library.end - offset;
    return offset < library.end ? library.copy + offset : NULL;
}

static bool function_around(struct object *object, uint64_t offset, uint64_t *start, uint64_t *size)
{
    Dl_info info;
    void *symbol = NULL;
    (void)object;
    if (!dladdr1(pointer(library.bias + offset), &info, &symbol, RTLD_DL_SYMENT) || !symbol)
        return false;
    *start = ((const Elf64_Sym *)symbol)->st_value;
    *size = ((const Elf64_Sym *)symbol)->st_size;
    return true;
}

static bool is_linkage_stub(struct object *object, uint64_t offset)
{
    (void)object;
    return linkage_stub_slot(library.copy + offset, offset) != 0;
}

/* ---- the checks ---- */

static void compare(const char *what, unsigned which, uint64_t pc, struct partial_value said,
                    uint64_t real)
{
    if (said.size == 8 ? said.value == real : (uint32_t)said.value == (uint32_t)real)
        return;
    wrong++;
    printf("wrong: %s+%#lx: %s %u is %#lx, not %#lx\n", library.path, pc - library.bias, what,
           which, real, said.value);
}

static void check_passed(const struct registers *real, const struct registers *left)
{
    const uint64_t pc = real->value[REGISTER_PC], *stack = pointer(real->value[REGISTER_SP]);
    struct call_setup setup;
    caller_find_setup(&subject.routine, pc - library.bias, &setup);
    const struct caller_frame frame = {*left, library.bias, read_all, NULL};
    const struct passed_values passed = caller_replay(&setup, &frame);
    for (unsigned i = 0; i < MAX_FOLLOWED_ARGUMENTS; i++)
        if (passed.arguments[i].size)
            compare("passed argument", i, pc, passed.arguments[i],
                    i < REGISTER_ARGUMENTS ? real->value[i] : stack[i - REGISTER_ARGUMENTS]);
    for (unsigned i = 0; i < 3; i++, library.passed.asked++) /* each call has so many */
        library.passed.given += passed.arguments[i].size > 0;
    library.destinations.asked++;
    library.destinations.given += passed.destination != 0;
    if (passed.destination)
        compare("destination", 0, pc, (struct partial_value){passed.destination, 8},
                (uint64_t)probe);
}

static void check_held(const struct registers *registers, bool in_call)
{
    const uint64_t pc = registers->value[REGISTER_PC];
    struct argument_locations locations;
    callee_find_arguments(&subject.routine, subject.start, pc - library.bias, in_call, &locations);
    unsigned found = 0;
    for (size_t i = 0; i < locations.count; i++) {
        const struct argument_location *at = &locations.items[i];
        struct partial_value held = {at->on_stack ? 0 : registers->value[at->where], at->size};
        if (at->on_stack)
            memcpy(&held.value, pointer(subject.caller.value[REGISTER_SP] + (uint64_t)at->where),
                   at->size);
        if (at->argument < ARGUMENTS)
            compare("held argument", at->argument, pc, held, subject.arguments[at->argument]);
        found |= 1U << at->argument;
    }
    library.held.asked += REGISTER_ARGUMENTS;
    library.held.given += (unsigned)__builtin_popcount(found % (1U << REGISTER_ARGUMENTS));
}

static void check_step(struct registers registers, bool in_call, bool is_named)
{
    const uint64_t pc = registers.value[REGISTER_PC];
    const struct frame_recovery frame = {.pc = pc,
                                         .lookup_pc = pc - in_call,
                                         .sp = registers.value[REGISTER_SP],
                                         .function_start =
                                             is_named ? library.bias + subject.start : 0,
                                         .read = read_some,
                                         .is_executable = is_executable};
    struct score *score = is_named ? &library.named_steps : &library.stripped_steps;
    score->asked++;
    if (!recover_caller(&frame, &registers))
        return;
    score->given++;
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        if (registers_has(&registers, number))
            compare("the caller's register", number, pc,
                    (struct partial_value){registers.value[number], 8},
                    subject.caller.value[number]);
}

static void check_frame(const struct registers *registers, bool in_call)
{
    check_held(registers, in_call);
    check_step(*registers, in_call, true);
    check_step(*registers, in_call, false);
}

void on_probe(const uint64_t *saved)
{
    struct registers real = {0};
    for (unsigned number = 0; number < REGISTER_SP; number++)
        registers_set(&real, number, saved[number]);
    registers_set(&real, REGISTER_SP, (uint64_t)(saved + GENERAL_REGISTERS));
    registers_set(&real, REGISTER_PC, saved[LINK]);
    struct registers left = real;
    left.known &= REGISTERS_CALLEE_SAVED | UINT64_C(1) << REGISTER_SP | UINT64_C(1) << REGISTER_PC;
    check_passed(&real, &left);
    check_frame(&left, true);
}

static void set_instruction(uint64_t offset, uint32_t word)
{
    char *at = pointer(library.bias + offset);
    memcpy(at, &word, sizeof word);
    __builtin___clear_cache(at, at + sizeof word);
}

static void restore_instruction(uint64_t offset)
{
    uint32_t word;
    memcpy(&word, library.copy + offset, sizeof word);
    set_instruction(offset, word);
}

static void on_breakpoint(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    const mcontext_t *machine = &((const ucontext_t *)context)->uc_mcontext;
    struct registers registers = {0};
    for (unsigned number = 0; number < REGISTER_SP; number++)
        registers_set(&registers, number, machine->regs[number]);
    registers_set(&registers, REGISTER_SP, machine->sp);
    registers_set(&registers, REGISTER_PC, machine->pc);
    restore_instruction(machine->pc - library.bias);
    check_frame(&registers, false);
}

/* Every instruction of the prologue stops it once, and some of the others. */
static void run_subject(void)
{
    for (uint64_t at = 0; at < subject.size; at += 4)
        if (at < 48 || at + 48 >= subject.size || random() % 16 == 0)
            set_instruction(subject.start + at, BREAK);
    subject.caller.value[REGISTER_PC] = (uint64_t)subject_return;
    for (int run = 0; run < RUNS; run++) {
        for (size_t i = 0; i < ARGUMENTS; i++)
            subject.arguments[i] = (uint64_t)random() << 33 ^ (uint64_t)random();
        call_subject(subject.arguments, library.bias + subject.start, subject.caller.value);
    }
}

static void load_library(void *handle)
{
    struct link_map *map;
    dlinfo(handle, RTLD_DI_LINKMAP, &map);
    library.bias = map->l_addr;
    const Elf64_Ehdr *header = pointer(library.bias);
    const Elf64_Phdr *segments = pointer(library.bias + header->e_phoff);
    for (size_t i = 0; i < header->e_phnum; i++)
        if (segments[i].p_type == PT_LOAD && segments[i].p_flags & PF_X)
            library.end = segments[i].p_vaddr + segments[i].p_memsz;
    library.copy = xmemdup(header, library.end);
    mprotect(pointer(library.bias), library.end, PROT_READ | PROT_WRITE | PROT_EXEC);
}

static void check_library(const char *path, struct decoder *decoder)
{
    void *handle = dlopen(path, RTLD_NOW);
    if (!handle) {
        printf("%s\n", dlerror());
        exit(2);
    }
    library = (__typeof__(library)){.path = path};
    load_library(handle);
    const struct code_file file = {.bytes_at = bytes_at,
                                   .function_around = function_around,
                                   .is_linkage_stub = is_linkage_stub};
    for (;; library.decoded.asked++) {
        char name[32];
        snprintf(name, sizeof name, "subject%u", library.decoded.asked);
        const uint64_t address = (uint64_t)dlsym(handle, name);
        if (!address ||
            !function_around(NULL, address - library.bias, &subject.start, &subject.size))
            break;
        if (routine_decode(&subject.routine, decoder, &file, subject.start)) {
            library.decoded.given++;
            run_subject();
        }
        routine_free(&subject.routine);
    }
    free(library.copy);
}

#define SHARE(name) printf(" " #name "=%.2f", library.name.given / (double)library.name.asked)

int main(int count, char **words)
{
    stack_top = (uint64_t)words;
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_breakpoint, .sa_flags = SA_SIGINFO},
              NULL);
    struct decoder *decoder = decoder_open();
    for (int i = 1; i < count; i++) {
        check_library(words[i], decoder);
        printf("%s calls=%u", words[i], library.destinations.asked);
        SHARE(decoded), SHARE(passed), SHARE(held), SHARE(destinations), SHARE(named_steps),
            SHARE(stripped_steps);
        printf("\n");
    }
    decoder_close(decoder);
    return wrong > 0;
}
