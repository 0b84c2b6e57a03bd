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
    __asm__(".text\n.type " name ",@function\n" name ": .cfi_startproc\n" before                   \
            "\ncall getpid@PLT\n.type " name "_return,@function\n" name "_return:\n" after         \
            "\nret\n.cfi_endproc\n.size " name ",.-" name "\n.size " name "_return,1")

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
        assert_int_equal(location->where, location->on_stack ? on_stack : DWARF_RBX);
    }
}

static void a_location_that_may_have_changed_is_not_believed(void **state)
{
    (void)state;
    assert_int_equal(held_in("changes_on_one_path"), 1 << 1);
    assert_int_equal(held_in("changes_in_a_loop"), 1 << 1);
    assert_int_equal(held_in("overwrites"), 1 << 2);
    assert_int_equal(held_in("lends_a_slot"), 1 << 0);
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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arguments_are_found_in_registers_and_on_the_stack),
        cmocka_unit_test(a_location_that_may_have_changed_is_not_believed),
        cmocka_unit_test(a_path_that_aborts_joins_nothing),
        cmocka_unit_test(a_call_setup_starts_where_a_switch_can_enter),
        cmocka_unit_test(a_loop_is_told_from_straight_code),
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
