/* After this, the ghost can read one process, change its own memory, and exit. Nothing else. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "programs/mpi_reader/ghost.h"

enum { CPU_LIMIT_SECONDS = 10 };

#define LOAD(field, half)                                                                          \
    BPF_STMT(BPF_LD | BPF_W | BPF_ABS,                                                             \
             offsetof(struct seccomp_data, field) + sizeof(uint32_t) * (half))
#define SKIP_IF(test, value, yes, no) BPF_JUMP(BPF_JMP | (test) | BPF_K, value, yes, no)
#define VERDICT(action) BPF_STMT(BPF_RET | BPF_K, action)
#define REQUIRE(test, value) SKIP_IF(test, value, 1, 0), VERDICT(SECCOMP_RET_TRAP)
#define ALLOW(number) SKIP_IF(BPF_JEQ, number, 0, 1), VERDICT(SECCOMP_RET_ALLOW)

static bool filter_system_calls(void)
{
    struct sock_filter program[] = {
        LOAD(arch, 0),
        REQUIRE(BPF_JEQ, machine_audit_architecture),
        /* The rank's code gets no system call at all: attempt.c answers a few in its place. */
        LOAD(instruction_pointer, 1),
        REQUIRE(BPF_JEQ, 0),
        LOAD(instruction_pointer, 0),
        SKIP_IF(BPF_JGE, IMAGE_END, 0, 1),
        VERDICT(SECCOMP_RET_TRAP),
        LOAD(nr, 0),
        ALLOW(SYS_rt_sigreturn),
        ALLOW(SYS_mprotect),
        ALLOW(SYS_munmap),
        ALLOW(SYS_setitimer),
        ALLOW(SYS_exit_group),
        SKIP_IF(BPF_JEQ, SYS_mmap, 0, 4),
        LOAD(args[3], 0),
        REQUIRE(BPF_JSET, MAP_ANONYMOUS),
        VERDICT(SECCOMP_RET_ALLOW),
        REQUIRE(BPF_JEQ, SYS_process_vm_readv),
        LOAD(args[0], 0),
        REQUIRE(BPF_JEQ, (uint32_t)exchange->pid),
        VERDICT(SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {LENGTH_OF(program), program};
    return SYSTEM(SYS_prctl, PR_SET_NO_NEW_PRIVS, 1) == 0 &&
           SYSTEM(SYS_prctl, PR_SET_SECCOMP, SECCOMP_MODE_FILTER, ADDRESS(&filter)) == 0;
}

static bool become_owner(void)
{
    uint64_t uid = exchange->uid, gid = exchange->gid;
    if (SYSTEM(SYS_geteuid, 0) == (long)uid)
        return true;
    return SYSTEM(SYS_setgroups, 0) == 0 && SYSTEM(SYS_setresgid, gid, gid, gid) == 0 &&
           SYSTEM(SYS_setresuid, uid, uid, uid) == 0;
}

static void limit(int resource, rlim_t value)
{
    struct rlimit bounds = {value, value};
    SYSTEM(SYS_setrlimit, (uint64_t)resource, ADDRESS(&bounds)); /* fails only if already lower */
}

bool confine(void)
{
    if (!become_owner())
        return false;
    limit(RLIMIT_CORE, 0);
    limit(RLIMIT_CPU, CPU_LIMIT_SECONDS);
    /* A change of user clears the first; the second keeps a crash from any core-dump handler. */
    return SYSTEM(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL) == 0 &&
           SYSTEM(SYS_prctl, PR_SET_DUMPABLE, 0) == 0 && filter_system_calls();
}
