/* The wrappers of MPI's functions. Open MPI's Fortran bindings call only the PMPI_ names, so
 * both are defined. Each goes on to the next definition of its own name, so that a profiler in the
 * user's LD_PRELOAD sees every call that it saw before. */
#include "programs/recorder/invocation.h"
#include "runtimes/mpi_calls.h"

/* clang-format off */
#define LIST_0(item, none) none
#define LIST_1(item, none) item(0)
#define LIST_2(item, none) LIST_1(item, none), item(1)
#define LIST_3(item, none) LIST_2(item, none), item(2)
#define LIST_4(item, none) LIST_3(item, none), item(3)
#define LIST_5(item, none) LIST_4(item, none), item(4)
#define LIST_6(item, none) LIST_5(item, none), item(5)
#define LIST_7(item, none) LIST_6(item, none), item(6)
#define LIST_8(item, none) LIST_7(item, none), item(7)
#define LIST_9(item, none) LIST_8(item, none), item(8)
#define LIST_10(item, none) LIST_9(item, none), item(9)
#define LIST_11(item, none) LIST_10(item, none), item(10)
#define LIST_12(item, none) LIST_11(item, none), item(11)
/* clang-format on */

#define PARAMETER(position) word argument##position
#define ARGUMENT(position) argument##position

/* The condition is constant, and `first` stays in registers. */
#define SHORT_WAY(name, count, is_large)                                                           \
    if (!(is_large) && (RECORDED_##name == RECORDED_Send || RECORDED_##name == RECORDED_Recv)) {   \
        const word first[CALL_MAX_ARGUMENTS] = {LIST_##count(ARGUMENT, 0)};                        \
        struct invocation brief;                                                                   \
        brief.call = RECORDED_##name;                                                              \
        brief.return_address = (uintptr_t)__builtin_return_address(0);                             \
        brief.caller_sp = (uintptr_t)__builtin_dwarf_cfa();                                        \
        if (transfer_begin(&brief, first[1], first[2], first[3], first[4], first[5]))              \
            return transfer_end(&brief, next(LIST_##count(ARGUMENT, )));                           \
    }

#define WRAPPER(symbol, name, count, is_large)                                                     \
    EXPORTED int symbol(LIST_##count(PARAMETER, void));                                            \
    int symbol(LIST_##count(PARAMETER, void))                                                      \
    {                                                                                              \
        static __typeof__(symbol) *found;                                                          \
        __typeof__(symbol) *next = __atomic_load_n(&found, __ATOMIC_RELAXED);                      \
        if (!next) {                                                                               \
            next = library_next(#symbol, __builtin_return_address(0));                             \
            __atomic_store_n(&found, next, __ATOMIC_RELAXED);                                      \
        }                                                                                          \
        SHORT_WAY(name, count, is_large)                                                           \
        const word arguments[] = {LIST_##count(ARGUMENT, 0)};                                      \
        struct invocation invocation;                                                              \
        invocation.call = RECORDED_##name;                                                         \
        invocation.large_count = is_large;                                                         \
        invocation.arguments = arguments;                                                          \
        invocation.return_address = (uintptr_t)__builtin_return_address(0);                        \
        invocation.caller_sp = (uintptr_t)__builtin_dwarf_cfa();                                   \
        invocation_begin(&invocation);                                                             \
        const int status = next(LIST_##count(ARGUMENT, ));                                         \
        invocation_end(&invocation, next, status);                                                 \
        return status;                                                                             \
    }

#define PLAIN_FORM(name, count, role)                                                              \
    WRAPPER(MPI_##name, name, count, false)                                                        \
    WRAPPER(PMPI_##name, name, count, false)

#define BOTH_FORMS(name, count, role)                                                              \
    PLAIN_FORM(name, count, role)                                                                  \
    WRAPPER(MPI_##name##_c, name, count, true)                                                     \
    WRAPPER(PMPI_##name##_c, name, count, true)

RECORDED_CALLS(PLAIN_FORM, BOTH_FORMS)
