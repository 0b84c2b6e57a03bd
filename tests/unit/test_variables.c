#include "support/unit.h"

#include "support/sketch.h"
#include "symbols/arithmetic.h"
#include "symbols/expression.h"
#include "tree/variables.h"

#include <dwarf.h>
#include <stdio.h>
#include <string.h>

enum { RANKS = 512 };

typedef void row_maker(uint32_t rank, struct variable_row *row, char *text, size_t size);

static void expect_merged(row_maker *make, const char *expected)
{
    AUTO_SESSION *session = session_create();
    struct sample *sample = session_add_sample(session);
    sample->contents = SAMPLE_VARIABLES;
    for (uint32_t rank = 0; rank < RANKS; rank++) {
        sketch_rank(session, rank, rank % 2 ? "main:1 MPI_Recv" : "main:2 work");
        const struct thread_row *thread = array_last(&sample->threads);
        char text[32];
        struct variable_row row = {.rank = rank,
                                   .tid = thread->tid,
                                   .kind = VALUE_SIGNED,
                                   .stack = session_stack(session, thread->stack)->caller,
                                   .name = session_add_string(session, "x")};
        make(rank, &row, text, sizeof text);
        row.value = session_add_string(session, text);
        array_push(&sample->variables, row);
    }
    struct tree *tree = tree_build(session, &(struct tree_options){0});
    merged_variables of_main = variables_of_node(tree, 1);
    assert_int_equal(of_main.count, 1);
    AUTO_BUFFER line = {0};
    variable_append_values(&line, of_main.items);
    assert_string_equal(line.data, expected);
    for (uint32_t node = 2; node < tree->nodes.count; node++)
        assert_int_equal(variables_of_node(tree, node).count, 0);
    merged_variables_free(&of_main);
    tree_destroy(tree);
}

static void set_integer(struct variable_row *row, char *text, size_t size, int value)
{
    row->number = (uint64_t)value;
    (void)snprintf(text, size, "%d", value);
}

static void one_step_behind(uint32_t rank, struct variable_row *row, char *text, size_t size)
{
    set_integer(row, text, size, rank == 3 ? 41 : 42);
}

static void all_differ(uint32_t rank, struct variable_row *row, char *text, size_t size)
{
    set_integer(row, text, size, 100 - (int)rank);
    if (rank == 7 || rank == 9) {
        row->kind = rank == 7 ? VALUE_REAL : VALUE_UNAVAILABLE;
        row->has_nan = rank == 7;
        (void)snprintf(text, size, rank == 7 ? "NaN" : "optimised out");
    }
}

static void few_differ(uint32_t rank, struct variable_row *row, char *text, size_t size)
{
    set_integer(row, text, size, rank < 10 ? (int)rank + 1 : 0);
}

static void one_null(uint32_t rank, struct variable_row *row, char *text, size_t size)
{
    row->kind = rank == 5 ? VALUE_TEXT : VALUE_ADDRESS;
    (void)snprintf(text, size, "0x%x", rank == 5 ? 0 : 4096 + rank);
}

static void many_names(uint32_t rank, struct variable_row *row, char *text, size_t size)
{
    row->kind = VALUE_TEXT;
    (void)snprintf(text, size, "\"out.%u\"", rank);
}

TEST(the_odd_one_comes_first_and_crowds_are_summed_up)
{
    expect_merged(one_step_behind, "41 [3], 42 [0-2,4-511]");
    expect_merged(all_differ,
                  "NaN [7], -411 to 100 (510 values) [0-6,8,10-511], optimised out [9]");
    expect_merged(few_differ, "1 to 10 (10 values) [0-9], 0 [10-511]");
    expect_merged(one_null, "0x0 [5], 511 addresses [0-4,6-511]");
    expect_merged(many_names, "\"out.0\" [0], \"out.1\" [1], 510 other values [2-511]");
}

static uint64_t result(unsigned operation, struct number left, uint64_t right)
{
    assert_true(operation_is_binary(operation));
    assert_true(number_binary(operation, &left, (struct number){right, left.kind, left.size}));
    return left.bits;
}

TEST(typed_arithmetic_is_that_of_c)
{
    uint64_t seed = 1;
    for (int i = 0; i < 2000; i++) {
        uint32_t a = draw(&seed, UINT32_MAX);
        uint32_t b = draw(&seed, 1U << (1 + i % 30)) + 1;
        struct number with_sign = {(uint64_t)(int32_t)a, NUMBER_SIGNED, 4};
        struct number without = {a, NUMBER_UNSIGNED, 4};
        assert_int_equal(result(DW_OP_mul, without, b), a * b);
        assert_int_equal(result(DW_OP_mul, with_sign, b), (int32_t)(a * b));
        assert_int_equal(result(DW_OP_div, without, b), a / b);
        assert_int_equal(result(DW_OP_div, with_sign, b), (int32_t)a / (int32_t)b);
        assert_int_equal(result(DW_OP_mod, with_sign, b), (int32_t)a % (int32_t)b);
        assert_int_equal(result(DW_OP_shra, with_sign, b % 32), (int32_t)a >> b % 32);
        assert_int_equal(result(DW_OP_shr, without, b % 32), a >> b % 32);
        assert_int_equal(result(DW_OP_lt, with_sign, b), (int32_t)a < (int32_t)b);
        assert_int_equal(result(DW_OP_ge, without, b), a >= b);
        double expected = (int32_t)a;
        assert_true(number_convert(&with_sign, (struct number){0, NUMBER_REAL, 8}));
        assert_memory_equal(&with_sign.bits, &expected, sizeof expected);
    }
    assert_false(number_binary(DW_OP_div, &(struct number){.bits = 1}, (struct number){0}));
}

/* The linker's rule for the CFA in a PLT entry, which pushes a word at its eleventh byte. */
TEST(an_unwind_expression_runs_without_debug_information)
{
    const Dwarf_Op plt[] = {
        {.atom = DW_OP_bregx, .number = REGISTER_SP, .number2 = 8},
        {.atom = DW_OP_bregx, .number = REGISTER_PC},
        {.atom = DW_OP_lit15},
        {.atom = DW_OP_and},
        {.atom = DW_OP_lit11},
        {.atom = DW_OP_ge},
        {.atom = DW_OP_lit3},
        {.atom = DW_OP_shl},
        {.atom = DW_OP_plus},
    };
    struct registers registers = {0};
    struct expression_inputs inputs = {.registers = &registers};
    registers_set(&registers, REGISTER_SP, 0x7000);
    assert_false(expression_run(&inputs, plt, COUNT_OF(plt)).in_memory);
    assert_true(inputs.lacked_register);
    for (uint64_t byte = 0; byte < 16; byte++) {
        registers_set(&registers, REGISTER_PC, 0x1020 + byte);
        struct location cfa = expression_run(&inputs, plt, COUNT_OF(plt));
        assert_true(cfa.in_memory);
        assert_int_equal(cfa.address, byte < 11 ? 0x7008 : 0x7010);
    }
    const uint8_t needing_more[] = {DW_OP_fbreg, DW_OP_addr, DW_OP_const_type, DW_OP_implicit_value,
                                    DW_OP_call_frame_cfa};
    for (size_t i = 0; i < COUNT_OF(needing_more); i++)
        assert_false(expression_run(&inputs, &(Dwarf_Op){.atom = needing_more[i]}, 1).in_memory);
}

/* Old C libraries share the tail of a rule among entries by a branch that leaves the expression. */
TEST(an_unwind_expression_that_branches_gives_nothing)
{
    const Dwarf_Op leaving[] = {{.atom = DW_OP_lit8},
                                {.atom = DW_OP_skip, .number = 40, .offset = 1}};
    struct expression_inputs inputs = {0};
    assert_false(expression_run(&inputs, leaving, COUNT_OF(leaving)).in_memory);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_odd_one_comes_first_and_crowds_are_summed_up),
        cmocka_unit_test(typed_arithmetic_is_that_of_c),
        cmocka_unit_test(an_unwind_expression_runs_without_debug_information),
        cmocka_unit_test(an_unwind_expression_that_branches_gives_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
