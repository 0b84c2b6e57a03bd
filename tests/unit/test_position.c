/* Whose code a frame is, and where that leaves its thread. */
#include "support/unit.h"

#include "base/text.h"
#include "runtimes/mpi_abi.h"
#include "session/position.h"
#include "symbols/naming.h"

TEST(files_are_known_by_name)
{
    static const struct {
        const char *path;
        enum runtime_role role;
    } files[] = {
        {"/usr/lib/libmpi.so.40.30.4", ROLE_MPI},
        {"libmpichfort.so.12", ROLE_MPI},
        {"/wheel.libs/libmpi-1a2b.so", ROLE_MPI},
        {"libmpi_gtl_cuda.so.0", ROLE_TRANSPORT},
        {"/x/prov/libverbs-1.12-fi.so", ROLE_TRANSPORT},
        {"/x/openmpi3/mca_pml_ob1.so", ROLE_TRANSPORT},
        {"/x/mpi4py/MPI.cpython-311-x86_64-linux-gnu.so", ROLE_MPI_MODULE},
        {"libcudart.so.12", ROLE_DEVICE},
        {"libnccl.so.2", ROLE_COMMUNICATION},
        {"libcraymp.so.1", ROLE_OPENMP},
        {"libgomp-a34b3233.so.1", ROLE_OPENMP},
        {"/lib64/libm-2.28.so", ROLE_SYSTEM},
        {"/usr/lib/python3.11/lib-dynload/_queue.cpython-311.so", ROLE_SYSTEM},
        {"/opt/env/bin/python3.12", ROLE_INTERPRETER},
        {"/opt/env/lib/julia/sys.so", ROLE_INTERPRETER},
        {"libjulia-internal.so.1.12.5", ROLE_INTERPRETER},
        {"/home/u/fractal/bin/julia", ROLE_APPLICATION},
        {"/opt/openmpi/libmpi.so.d/solver", ROLE_APPLICATION},
        {"/usr/lib/liblammps.so.0", ROLE_APPLICATION},
        {"mca_solver", ROLE_APPLICATION},
        {"libsmash.so", ROLE_APPLICATION},
        {"libmesh.so", ROLE_APPLICATION},
        {"libompitrace.so", ROLE_APPLICATION},
        {"/home/u/ld-benchmark", ROLE_APPLICATION},
        {"/home/u/python3_driver", ROLE_APPLICATION},
        {"", ROLE_APPLICATION},
        {NULL, ROLE_APPLICATION},
    };
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (runtime_of_file(files[i].path)->role != files[i].role)
            fail_msg("%s is %s", files[i].path, runtime_of_file(files[i].path)->name);
}

static bool defines_all(void *library, const char *symbol)
{
    (void)library, (void)symbol;
    return true;
}

TEST(only_its_library_has_the_standard_abi)
{
    assert_ptr_not_equal(mpi_abi_identify("libmpi_abi.so.0", defines_all, NULL), &open_mpi_abi);
    assert_ptr_equal(mpi_abi_identify("run_abinit", defines_all, NULL), &open_mpi_abi);
    assert_ptr_equal(mpi_abi_identify("libmpi", defines_all, NULL), &open_mpi_abi);
}

TEST(linked_code_is_known_by_function)
{
    assert_string_equal(runtime_of_code("app", "cudaMemcpyAsync")->name, "CUDA");
    assert_string_equal(runtime_of_code("app", "shmem_int_wait_until")->name, "OpenSHMEM");
    assert_string_equal(runtime_of_code("app", "shmem_wait_until")->name, "OpenSHMEM");
    assert_int_equal(runtime_of_code("app", "shmem_setup")->role, ROLE_APPLICATION);
    assert_int_equal(runtime_of_code("app", "hipJoint")->role, ROLE_APPLICATION);
    assert_int_equal(runtime_of_code("app", "clone_mesh")->role, ROLE_APPLICATION);
    assert_int_equal(runtime_of_code("libmpi.so", "std::sort")->role, ROLE_MPI);
    assert_true(function_stands_in_for_libc("___interceptor_poll"));
    assert_false(function_stands_in_for_libc("read_mesh"));
}

TEST(scripts_are_known_by_folder)
{
    assert_int_equal(runtime_of_python_file("/usr/lib/python3.11/threading.py")->role,
                     ROLE_INTERPRETER);
    assert_int_equal(runtime_of_python_file("/e/lib/python3.9/site-packages/app/a.py")->role,
                     ROLE_APPLICATION);
}

/* Frames are FILE:FUNCTION, outermost first. The function may be empty. */
static stack_id add_stack(struct session *session, const char *frames)
{
    AUTO_FREE char *copy = xstrdup(frames);
    stack_id stack = 0;
    for (char *rest = copy, *function; (function = strsep(&rest, " "));) {
        const struct module module = {.path = session_add_string(session, strsep(&function, ":"))};
        stack = naming_push(session, stack,
                            (struct frame){.module = session_add_module(session, &module),
                                           .function = session_add_string(session, function)});
    }
    return stack;
}

static struct stack_position position_of(const struct session *session, stack_id stack)
{
    AUTO_FREE struct stack_position *all = positions_create(session);
    return all[stack];
}

static char *describe(const struct session *session, const struct stack_position *position)
{
    const struct frame *site = session_stack_frame(session, position->site);
    return xasprintf("%s%s%s %s%s%s", session_string(session, site->function),
                     position->at.in_mpi ? " mpi" : "", position->at.in_openmp ? " openmp" : "",
                     position->call ? position->call->name : "",
                     position->at.opaque ? position->at.opaque->name : "",
                     position->enclosing ? "called back" : "");
}

TEST(a_stack_gives_one_position)
{
    static const char *const cases[][2] = {
        {"app:main app:solve libc.so.6:read", "solve "},
        {"app:main libmpi.so:MPI_Recv libucp.so: libc.so.6:poll", "main mpi MPI_Recv"},
        {"app:main libmpi.so:MPI_Barrier libmpi.so:MPI_Wait", "main mpi MPI_Barrier"},
        {"app:main libmpi.so:MPI_Reduce app:add", "add called back"},
        {"app:main libcraymp.so:barrier", "main openmp "},
        {"app:main libgomp.so.1:GOMP_parallel app:body", "body "},
        {"app:main app:cudaMemcpy app:cudart_inner", "main CUDA"},
        {"app:main libmpi.so:MPI_Send libcuda.so: libvendor.so:copy", "main mpi MPI_Send"},
    };
    AUTO_SESSION *session = session_create();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const stack_id stack = add_stack(session, cases[i][0]);
        const struct stack_position position = position_of(session, stack);
        AUTO_FREE char *text = describe(session, &position);
        assert_string_equal(text, cases[i][1]);
    }
}

TEST(a_label_passes_over_stripped_code)
{
    AUTO_SESSION *session = session_create();
    const stack_id stack = add_stack(session, "app:main app: libmpi.so:MPI_Recv libvendor.so:");
    const struct stack_position position = position_of(session, stack);
    assert_int_equal(position.routine, add_stack(session, "app:main"));
    assert_int_equal(position.routine_call, session_stack(session, stack)->caller);
}

TEST(a_thread_that_a_runtime_started_is_a_helper)
{
    AUTO_SESSION *session = session_create();
    const struct stack_position progress =
        position_of(session, add_stack(session, "libc.so.6:clone libpmix.so:progress"));
    const struct stack_position worker = position_of(
        session, add_stack(session, "libc.so.6:clone libgomp.so:start libmpi.so:MPI_Recv"));
    assert_true(position_is_helper(&progress.at));
    assert_false(position_is_helper(&worker.at));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(files_are_known_by_name),
        cmocka_unit_test(only_its_library_has_the_standard_abi),
        cmocka_unit_test(linked_code_is_known_by_function),
        cmocka_unit_test(scripts_are_known_by_folder),
        cmocka_unit_test(a_stack_gives_one_position),
        cmocka_unit_test(a_label_passes_over_stripped_code),
        cmocka_unit_test(a_thread_that_a_runtime_started_is_a_helper),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
