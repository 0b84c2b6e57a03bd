#include <ctype.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#include "runtimes/mpi_names.h"

static void every_binding_of_every_function_has_one_name(void **state)
{
    (void)state;
    static const char *const exact[][2] = {
        {"MPI_", ""},     {"PMPI_", ""},       {"PMPI_", "_c"}, {"internal_", ".part.0"},
        {"MPI_", "@plt"}, {"MPIR_", "_cdesc"}, {"MPI_", "_f08"}};
    static const char *const lower[][2] = {{"mpi_", "_"},
                                           {"pmpi_", "__"},
                                           {"mpi_", ""},
                                           {"ompi_", "_f"},
                                           {"mpi_", "_f08_"},
                                           {"pmpir_", "_f08ts_"},
                                           {"mpi_", "_f08ts_large_"}};
    size_t count;
    const struct mpi_call *calls = mpi_calls(&count);
    for (size_t i = 0; i < count; i++) {
        char symbol[128];
        for (size_t form = 0; form < sizeof exact / sizeof *exact; form++) {
            snprintf(symbol, sizeof symbol, "%s%s%s", exact[form][0], calls[i].name + 4,
                     exact[form][1]);
            assert_ptr_equal(mpi_canonical_name(symbol, "libmpi.so.40"), calls[i].name);
            snprintf(symbol, sizeof symbol, "%s%s%s", lower[form][0], calls[i].name + 4,
                     lower[form][1]);
            for (char *c = symbol; *c; c++)
                *c = (char)tolower((unsigned char)*c);
            assert_ptr_equal(mpi_canonical_name(symbol, "libmpi.so.40"), calls[i].name);
        }
        assert_true(strlen(calls[i].signature) <= CALL_MAX_ARGUMENTS);
    }
    assert_non_null(mpi_call_find("MPI_Wtime")); /* the last name: the index holds them all */
}

static void a_users_function_is_not_mpi(void **state)
{
    (void)state;
    static const char *const own[] = {
        "mpi_setup",     "MPI_Setup",     "mpi_setup_",      "mpi_init",     "MPI_", "",
        "internal_send", "internal_Send", "ompi_comm_split", "MPIR_Barrier", "main"};
    for (size_t i = 0; i < sizeof own / sizeof *own; i++)
        assert_null(mpi_canonical_name(own[i], "/home/a/solver"));
}

static void bindings_and_positions(void **state)
{
    (void)state;
    assert_int_equal(mpi_symbol_parse("PMPI_Recv", NULL).binding, BINDING_C);
    assert_int_equal(mpi_symbol_parse("MPI_RECV", NULL).binding, BINDING_FORTRAN);
    assert_true(mpi_symbol_parse("MPI_Recv_c", NULL).large_count);
    assert_string_equal(mpi_canonical_name("ompi_mpi_finalize", NULL), "MPI_Finalize");
    assert_int_equal(mpi_call_argument(mpi_call_find("MPI_Sendrecv"), ARGUMENT_COMM), 10);
    assert_int_equal(mpi_call_argument(mpi_call_find("MPI_Gather"), ARGUMENT_ROOT), 6);
    assert_false(mpi_call_is_rooted(mpi_call_find("MPI_Allreduce")));
    assert_false(mpi_call_is_collective(mpi_call_find("MPI_Recv")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_binding_of_every_function_has_one_name),
        cmocka_unit_test(a_users_function_is_not_mpi),
        cmocka_unit_test(bindings_and_positions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
