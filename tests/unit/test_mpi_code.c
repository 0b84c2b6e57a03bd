/* The analyses of machine code, on functions of this program that are written to trap them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>

#include <cmocka.h>

#include "base/error.h"
#include "collectors/mpi/code.h"
#include "symbols/object.h"

/* Each function NAME has one call of interest, which returns to NAME_return. None is ever run. */
#define FUNCTION(name, before, after)                                                              \
    __asm__(".text\n.globl " name "\n.type " name ",@function\n" name ": .cfi_startproc\n" before  \
            "\n" CALL "\n.type " name "_return,@function\n" name "_return:\n" after                \
            "\nret\n.cfi_endproc\n.size " name ",.-" name "\n.size " name "_return,1")

#ifdef __aarch64__

#define CALL "bl getpid"
enum { KEPT_IN = 19 };

FUNCTION("keeps", "stp x19,x4,[sp,-32]!; mov w19,w3; mov x10,x0", "");
FUNCTION("changes_on_one_path", "mov x19,x0; mov x20,x1; tbz w2,3,1f; cinc w19,w19,eq; 1:", "");
FUNCTION("changes_in_a_loop", "mov x19,x0; mov x20,x1; 1:", "ldr x0,[x19],8; cbnz x0,1b");
FUNCTION("overwrites",
         "sub sp,sp,48; stp x0,x1,[sp]; stp x2,x4,[sp,16]; str q0,[sp]; strb wzr,[sp,27];"
         "mov x19,x3; movk x19,1; mov x20,x5; mov x21,x6; mov x22,x7;"
         ".arch armv8.2-a+sve; ldadd x0,x20,[x9]; umov w21,v0.s[1]; incd x22",
         "");
FUNCTION("lends_a_slot", "sub sp,sp,16; stp x0,x1,[sp]; add x0,sp,8", "");
FUNCTION("aborts", "mov x19,x0; b.eq 1f; mov w19,0; bl abort; 1:", "");
FUNCTION("falls_through",
         "mov x20,x0; mov x19,x2; adrp x9,9f; add x9,x9,:lo12:9f; cbz x4,1f; cmp w3,0; b.hi 3f;"
         "ldrb w9,[x9,w3,uxtw]; adr x10,1f; add x9,x10,w9,sxtb 2; br x9;"
         "1: mov x19,x1; mov w0,5; 2: mov w1,6;"
         ".pushsection .rodata; 9: .byte (2b-1b)/4, (2b-1b)/4+1; .popsection",
         "3:");
FUNCTION("stores_by_a_saved_pointer",
         "sub sp,sp,32; stp x0,x1,[sp,8]; mov x9,sp; str x9,[sp,24]; bl getpid;"
         "ldr x9,[sp,24]; str xzr,[x9,16]",
         "");
FUNCTION("counts_in_a_variable", "adrp x19,counter; 1:",
         "adrp x1,counter; cbz x0,2f; nop; 2: str w0,[x1,:lo12:counter]; b 1b");
FUNCTION("saves_then_grows",
         "stp x29,x30,[sp,-32]!; str x19,[sp,16]; sub sp,sp,4096; str w0,[sp,32]", "");

#else

#define CALL "call getpid@PLT"
enum { KEPT_IN = DWARF_RBX };

FUNCTION("keeps", "push %rbx; sub $16,%rsp; mov %ecx,%ebx; mov %r8,8(%rsp); mov %rdi,%r10", "");
FUNCTION("changes_on_one_path", "mov %rdi,%rbx; mov %rsi,%rbp; je 1f; inc %ebx; 1:", "");
FUNCTION("changes_in_a_loop", "mov %rdi,%rbx; mov %rsi,%rbp; 1:", "add $1,%rbx; jne 1b");
FUNCTION("overwrites",
         "sub $24,%rsp; mov %rdi,(%rsp); mov %rsi,8(%rsp); mov %rdx,16(%rsp);"
         "movups %xmm0,(%rsp); mov %rcx,%rbx; mov %al,%bl",
         "");
FUNCTION("lends_a_slot", "sub $24,%rsp; mov %rdi,(%rsp); mov %rsi,8(%rsp); lea 8(%rsp),%rdi", "");
FUNCTION("aborts", "mov %rdi,%rbx; je 1f; xor %ebx,%ebx; call abort@PLT; 1:", "");
FUNCTION("falls_through",
         "mov %rdi,%rbp; mov %rdx,%rbx; lea 9f(%rip),%rax; je 1f; jmp *%rax;"
         "1: mov %rsi,%rbx; mov $5,%edi; 2: mov $6,%esi;"
         ".pushsection .rodata; 9: .long 2b-9b, 0; .popsection",
         "");
FUNCTION("stores_by_a_saved_pointer",
         "sub $40,%rsp; mov %rdi,8(%rsp); mov %rsi,16(%rsp); mov %rsp,24(%rsp); call getpid@PLT;"
         "mov 24(%rsp),%rax; movq $0,16(%rax)",
         "");
FUNCTION("counts_in_a_variable", "1:", "mov %eax,counter(%rip); jmp 1b");
FUNCTION("saves_then_grows", "sub $32,%rsp; mov %rbx,16(%rsp); sub $4096,%rsp; mov %edi,32(%rsp)",
         "");

#endif

__asm__(".pushsection .data; .balign 8; .quad 0; .type counter,@object; counter: .long 0; .size "
        "counter,4; .popsection");

/* A reference, so that the linker keeps the section. */
extern const char keeps[];
static const char *volatile anchor;

static struct object *program;
static struct decoder *decoder;
static struct code_cache *cache;

static uint64_t offset_of(const char *name, const char *suffix)
{
    char whole[64];
    struct object_symbol symbol;
    snprintf(whole, sizeof whole, "%s%s", name, suffix);
    assert_true(object_symbol_find(program, whole, &symbol));
    return symbol.start;
}

static struct routine decoded(const char *name)
{
    struct routine routine;
    if (!decoder)
        skip(); /* a build without Capstone */
    assert_true(
        routine_decode(&routine, decoder, code_file_of(cache, program), offset_of(name, "")));
    return routine;
}

static struct argument_locations locations_in(const char *name)
{
    struct routine routine = decoded(name);
    struct argument_locations locations;
    callee_find_arguments(&routine, offset_of(name, ""), offset_of(name, "_return"), true,
                          &locations);
    routine_free(&routine);
    return locations;
}

/* A bit for each of the register arguments that is still held. */
static unsigned held_in(const char *name)
{
    struct argument_locations locations = locations_in(name);
    unsigned held = 0;
    for (size_t i = 0; i < locations.count; i++)
        held |= 1U << locations.items[i].argument;
    return held & ((1U << REGISTER_ARGUMENTS) - 1);
}

static void arguments_are_found_in_registers_and_on_the_stack(void **state)
{
    (void)state;
    assert_int_equal(held_in("keeps"), 1 << 3 | 1 << 4);
    struct argument_locations locations = locations_in("keeps");
    for (size_t i = 0; i < locations.count; i++) {
        const struct argument_location *location = &locations.items[i];
        assert_int_equal(location->on_stack, location->argument != 3);
        assert_int_equal(location->size, location->argument == 3 ? 4 : 8);
        int on_stack =
            location->argument == 4 ? -24 : (location->argument - REGISTER_ARGUMENTS) * 8;
        assert_int_equal(location->where, location->on_stack ? on_stack : KEPT_IN);
    }
}

static void a_location_that_may_have_changed_is_not_believed(void **state)
{
    (void)state;
    assert_int_equal(held_in("changes_on_one_path"), 1 << 1);
    assert_int_equal(held_in("changes_in_a_loop"), 1 << 1);
    assert_int_equal(held_in("overwrites"), 1 << 2);
    assert_int_equal(held_in("lends_a_slot"), 1 << 0);
    assert_int_equal(held_in("stores_by_a_saved_pointer"), 1 << 0);
    assert_int_equal(held_in("falls_through"), 1 << 0);
}

static void a_path_that_aborts_joins_nothing(void **state)
{
    (void)state;
    assert_int_equal(held_in("aborts"), 1 << 0);
}

static void a_call_setup_starts_where_a_switch_can_enter(void **state)
{
    (void)state;
    struct routine routine = decoded("falls_through");
    struct call_setup setup;
    caller_find_setup(&routine, offset_of("falls_through", "_return"), &setup);
    assert_int_equal(setup.count, 2);
    assert_int_equal(setup.instructions[0].source.value, 6);
    routine_free(&routine);
}

static void a_loop_is_told_from_straight_code(void **state)
{
    (void)state;
    static const char *const names[] = {"keeps", "changes_in_a_loop"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct routine routine = decoded(names[i]);
        struct loop loop = loop_around(&routine, decoder, offset_of(names[i], "_return"));
        assert_int_equal(loop.exists, i == 1);
        assert_int_equal(loop.poll_slot, 0);
        loop_free(&loop);
        routine_free(&routine);
    }
}

static void a_loop_names_the_variable_that_it_writes(void **state)
{
    (void)state;
    struct routine routine = decoded("counts_in_a_variable");
    struct loop loop = loop_around(&routine, decoder, offset_of("counts_in_a_variable", "_return"));
    assert_int_equal(loop.variables.count, 1);
    assert_int_equal(loop.variables.items[0].base, BASE_MODULE);
    assert_int_equal(loop.variables.items[0].value, offset_of("counter", ""));
    loop_free(&loop);
    routine_free(&routine);
}

static void saving_a_register_assigns_no_variable(void **state)
{
    (void)state;
    struct routine routine = decoded("saves_then_grows");
    struct registers registers = {0};
    registers_set(&registers, REGISTER_SP, 0x1000);
    struct stack_variable variables[] = {{0x1010, 4, false}, {0x1020, 4, false}};
    assert_true(routine_find_assigned(&routine, offset_of("saves_then_grows", "_return") - 1,
                                      &registers, variables, COUNT_OF(variables)));
    assert_false(variables[0].is_assigned);
    assert_true(variables[1].is_assigned);
    routine_free(&routine);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arguments_are_found_in_registers_and_on_the_stack),
        cmocka_unit_test(a_location_that_may_have_changed_is_not_believed),
        cmocka_unit_test(a_path_that_aborts_joins_nothing),
        cmocka_unit_test(a_call_setup_starts_where_a_switch_can_enter),
        cmocka_unit_test(a_loop_is_told_from_straight_code),
        cmocka_unit_test(a_loop_names_the_variable_that_it_writes),
        cmocka_unit_test(saving_a_register_assigns_no_variable),
    };
    anchor = keeps;
    struct error err = {0};
    program = object_open_path("/proc/self/exe", &err);
    decoder = decoder_open();
    cache = code_cache_create();
    int failed = program ? cmocka_run_group_tests(tests, NULL, NULL) : 1;
    code_cache_destroy(cache);
    decoder_close(decoder);
    object_close(program);
    return failed;
}
