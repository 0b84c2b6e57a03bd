#include "support/unit.h"

#include "base/text.h"
#include "symbols/naming.h"

/* Names a stack of "module:symbol" words, outermost first, whose files cannot be opened. */
static void expect_named(const char *symbols, const char *expected)
{
    AUTO_SESSION *session = session_create();
    AUTO_FREE char *words = xstrdup(symbols);
    struct thread_row thread = {0};
    char *rest = NULL;
    uint64_t offset = 0;
    for (char *word = strtok_r(words, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
        const char *file = strsep(&word, ":");
        struct module module = {.path = session_add_string(session, file)};
        struct frame frame = {.offset = ++offset,
                              .module = session_add_module(session, &module),
                              .function = session_add_string(session, word)};
        thread.stack = session_add_stack(session, thread.stack, session_add_frame(session, &frame));
    }
    struct sample *sample = session_add_sample(session);
    array_push(&sample->threads, thread);
    struct namer *namer = namer_create();
    namer_name(namer, session);
    namer_destroy(namer);

    AUTO_BUFFER text = {0};
    id_array frames = {0};
    session_stack_frames(session, session_last_sample(session)->threads.items[0].stack, &frames);
    array_each (id, &frames) {
        const struct frame *frame = session_frame(session, *id);
        const char *mark = frame->flags & FRAME_SYSTEM ? "(system)" : "";
        if (frame->flags & FRAME_MPI)
            mark = frame->flags & FRAME_MPI_CALL ? "(call)" : "(mpi)";
        buffer_printf(&text, "%s%s%s", text.length ? " " : "",
                      session_string(session, frame->function), mark);
    }
    array_free(&frames);
    assert_string_equal(text.data, expected);
}

TEST(bindings_and_aliases_are_one_frame)
{
    expect_named("app:__m_MOD_step libmpi_usempif08.so:mpi_recv_f08_ libmpi_mpifh.so:ompi_recv_f "
                 "libmpi.so:PMPI_Recv mca_pml_ob1.so:mca_pml_ob1_recv libc.so.6:sched_yield",
                 "m::step MPI_Recv(call) mca_pml_ob1_recv(mpi) sched_yield(system)");
    expect_named("app:main libmpichfort.so:mpi_recv_f08ts_ libmpichfort.so: libmpich.so:PMPI_Recv",
                 "main MPI_Recv(call)");
    expect_named("app:main MPI.abi3.so: MPI.abi3.so: libmpi.so:ompi_mpi_finalize",
                 "main MPI_Finalize(call)");
    expect_named("app:main app:PMPI_Barrier app:MPIR_Barrier_impl",
                 "main MPI_Barrier(call) MPIR_Barrier_impl(mpi)");
}

TEST(a_callback_keeps_the_calls_on_both_sides)
{
    expect_named("app:mpi_setup libmpi.so:MPI_Comm_free app:on_delete libmpi.so:MPI_Comm_free",
                 "mpi_setup MPI_Comm_free(call) on_delete MPI_Comm_free(call)");
}

TEST(a_split_piece_merges_with_its_function_but_recursion_stays)
{
    expect_named("app:solve app:solve.part.0 app:solve.isra.0 app:solve.cold", "solve solve solve");
}

TEST(a_frame_is_asked_of_one_host_and_its_answer_serves_all)
{
    AUTO_SESSION *reply = session_create();
    struct module module = {.path = session_add_string(reply, "/absent/app"),
                            .build_id = session_add_string(reply, "ab12")};
    struct frame frame = {.offset = 64,
                          .module = session_add_module(reply, &module),
                          .function = session_add_string(reply, "solve")};
    stack_id stack = session_add_stack(reply, 0, session_add_frame(reply, &frame));
    struct sample *sample = session_add_sample(reply);
    array_push(&sample->threads, (struct thread_row){.stack = stack});
    struct namer *namer = namer_create();
    AUTO_SESSION *unresolved = namer_unresolved(namer, reply);
    assert_non_null(unresolved);
    assert_null(namer_unresolved(namer, reply));

    stack_id *asked = &session_last_sample(unresolved)->threads.items[0].stack;
    struct frame inner = *session_stack_frame(unresolved, *asked);
    inner.function = session_add_string(unresolved, "relax");
    inner.line = 7;
    inner.flags = FRAME_INLINED;
    *asked = session_add_stack(unresolved, *asked, session_add_frame(unresolved, &inner));
    namer_learn(namer, unresolved);
    namer_name(namer, reply);
    namer_destroy(namer);

    stack = session_last_sample(reply)->threads.items[0].stack;
    const struct frame *named = session_stack_frame(reply, stack);
    assert_int_equal(session_stack(reply, stack)->depth, 2);
    assert_string_equal(session_string(reply, named->function), "relax");
    assert_int_equal(named->line, 7);
    assert_true(session_module(reply, named->module)->flags & MODULE_HAS_LINES);
}

TEST(a_region_in_a_file_that_nobody_has_is_still_a_region)
{
    AUTO_SESSION *asked = session_create();
    struct frame frame = {.function = session_add_string(asked, "solve._omp_fn.0")};
    stack_id stack = session_add_stack(asked, 0, session_add_frame(asked, &frame));
    struct sample *sample = session_add_sample(asked);
    array_push(&sample->threads, (struct thread_row){.stack = stack});
    naming_resolve(asked, &(object_list){0});
    const struct frame *named = session_stack_frame(asked, sample->threads.items[0].stack);
    assert_string_equal(session_string(asked, named->function), "solve");
    assert_true(named->flags & FRAME_REGION);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bindings_and_aliases_are_one_frame),
        cmocka_unit_test(a_region_in_a_file_that_nobody_has_is_still_a_region),
        cmocka_unit_test(a_callback_keeps_the_calls_on_both_sides),
        cmocka_unit_test(a_split_piece_merges_with_its_function_but_recursion_stays),
        cmocka_unit_test(a_frame_is_asked_of_one_host_and_its_answer_serves_all),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
