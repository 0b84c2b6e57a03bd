#include "support/unit.h"

#include "base/memory.h"
#include "base/short_name.h"
#include "symbols/name.h"

#include <string.h>

static void expect_names(char *(*convert)(const char *), const char *const (*cases)[2],
                         size_t count)
{
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *name = convert(cases[i][0]);
        assert_string_equal(name, cases[i][1]);
        AUTO_FREE char *again = convert(name);
        assert_string_equal(again, name);
    }
}

TEST(c_names_lose_versions_and_clone_suffixes)
{
    static const char *const cases[][2] = {
        {"", ""},
        {"f", "f"},
        {"i", "i"},
        {"_Zebra", "_Zebra"},
        {"pthread_cond_wait@@GLIBC_2.3.2", "pthread_cond_wait"},
        {"solve.isra.0", "solve"},
        {"solve.constprop.0.isra.0.cold", "solve"},
        {"solve.llvm.1234", "solve"},
        {"setup_mp_tables", "setup_mp_tables"},
    };
    expect_names(name_from_symbol, cases, COUNT_OF(cases));
}

TEST(cxx_names_lose_parameters_return_types_and_tags)
{
    static const char *const cases[][2] = {
        {"_ZNK2ns4Mesh6refineEid.cold", "ns::Mesh::refine"},
        {"_ZN2ns5solveIdEEvRT_", "ns::solve<double>"},
        {"_ZN12_GLOBAL__N_14restEv", "(anonymous namespace)::rest"},
        {"_Z8describeB5cxx11i", "describe"},
        {"_ZN4MeshD2Ev", "Mesh::~Mesh"},
        {"_ZNK4MeshltERKS_", "Mesh::operator<"},
        {"_ZlsIiEvR4MeshT_", "operator<< <int>"},
        {"_ZN4MeshclEi", "Mesh::operator()"},
        {"_ZNK4MeshcvPKcEv", "Mesh::operator char const*"},
        {"_Znam", "operator new[]"},
        {"_ZZN4Mesh4eachEiENKUldE0_clEd", "Mesh::each::{lambda(double)#2}::operator()"},
        {"_ZThn8_N4Mesh4stepEv", "Mesh::step"},
        {"_Z4pickIiEPFviET_", "pick<int>"},
        {"_Z3addIiEDTplfp_fp_ET_", "add<int>"},
        {"_Z3runIPFviEEvT_", "run<void (*)(int)>"},
    };
    expect_names(name_from_symbol, cases, COUNT_OF(cases));
}

TEST(printed_names_agree_with_symbols)
{
    static const char *const cases[][2] = {
        {"void ns::solve<double>(double&) [clone .isra.0]", "ns::solve<double>"},
        {"describe[abi:cxx11](int) const", "describe"},
        {"__ocean_MOD_step", "ocean::step"},
        {"poll@GLIBC_2.2.5", "poll"},
    };
    expect_names(name_from_text, cases, COUNT_OF(cases));
}

TEST(fortran_names_of_three_compilers)
{
    static const char *const cases[][2] = {
        {"__solver_mod_MOD_step", "solver_mod::step"},
        {"__solver.parts_MOD_step.constprop.0", "solver::step"},
        {"solver_mod_mp_step_", "solver_mod::step"},
        {"ocean_IP_inner_", "ocean::inner"},
        {"solver_mp_step_IP_inner_", "solver::step::inner"},
        {"_QMsolver_modPstep", "solver_mod::step"},
        {"_QMsolverSpartsPstep", "solver::step"},
        {"_QMsolverFstepPinner", "solver::step::inner"},
        {"_QFPinner", "inner"},
        {"_QPdrive", "drive"},
        {"_QMsolverEgrid", "_QMsolverEgrid"},
    };
    expect_names(name_from_symbol, cases, COUNT_OF(cases));
}

TEST(openmp_regions_take_their_functions_name)
{
    static const char *const cases[][2] = {
        {"relax._omp_fn.0", "relax"},
        {"_ZN4Mesh5relaxEv._omp_fn.2", "Mesh::relax"},
        {"__solver_MOD_relax._omp_fn.0", "solver::relax"},
        {"relax.omp_outlined_debug__", "relax"},
        {"_QMsolverPrelax..omp_par", "solver::relax"},
        {"L_solver_mp_relax__41__par_region0_2_0", "solver::relax"},
        {"relax.DIR.OMP.PARALLEL.2", "relax"},
        {".omp_outlined..3", "(OpenMP region)"},
    };
    expect_names(name_from_symbol, cases, COUNT_OF(cases));
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_true(name_is_region(cases[i][0]));
    assert_false(name_is_region("omp_fn"));
}

static char *shortened(const char *name)
{
    struct buffer out = {0};
    short_name_append(&out, name);
    return buffer_take(&out);
}

TEST(rows_get_short_names)
{
    static const char *const cases[][2] = {
        {"Solver<std::map<int, std::less<int> > >::step<double>", "Solver<...>::step<double>"},
        {"(anonymous namespace)::run::{lambda(int, char)#12}::operator()", "run::{lambda#12}"},
        {"std::__cxx11::list<int>::sort", "std::list<int>::sort"},
        {"Mesh::operator<", "Mesh::operator<"},
        {"Mesh::operator->", "Mesh::operator->"},
        {"each<Mesh::operator<(int) const::{lambda(int)#1}>", "each<...>"},
        {"<module>", "<module>"},
        {"<signal handler called>", "<signal handler called>"},
        {"broken<name", "broken<name"},
    };
    expect_names(shortened, cases, COUNT_OF(cases));
}

TEST(any_text_gives_a_name_no_longer_than_it_must_be)
{
    static const char *const pieces[] = {"operator", "<",     ">",  "(",      ")", "{lambda",
                                         "}",        " ",     "::", "[abi:",  "]", "_mp_",
                                         "IP_",      "_MOD_", "__", "_Q",     "P", "a",
                                         "_",        ".",     "L_", "__par_", "1", "#",
                                         " const",   "(*"};
    uint64_t seed = 1;
    for (int round = 0; round < 20000; round++) {
        AUTO_BUFFER text = {0};
        for (uint32_t i = draw(&seed, 9); i > 0; i--)
            buffer_puts(&text, pieces[draw(&seed, COUNT_OF(pieces))]);
        AUTO_FREE char *input = xstrdup(buffer_text(&text));
        AUTO_FREE char *name = name_from_text(input);
        AUTO_FREE char *row = shortened(input);
        assert_true(strlen(name) <= text.length + 2);
        assert_true(strlen(row) <= text.length);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(c_names_lose_versions_and_clone_suffixes),
        cmocka_unit_test(cxx_names_lose_parameters_return_types_and_tags),
        cmocka_unit_test(printed_names_agree_with_symbols),
        cmocka_unit_test(fortran_names_of_three_compilers),
        cmocka_unit_test(openmp_regions_take_their_functions_name),
        cmocka_unit_test(rows_get_short_names),
        cmocka_unit_test(any_text_gives_a_name_no_longer_than_it_must_be),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
