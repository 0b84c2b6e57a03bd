/* What is known of the system calls that a thread can be found waiting in. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { NO_SYSCALL = -1, SYSCALL_ARGUMENT_COUNT = 6 };

enum stop_effect {
    STOP_HARMLESS,  /* the kernel resumes the call as if nothing had happened */
    STOP_RESTARTS,  /* EINTR, which can be hidden, but the timeout starts again */
    STOP_SHORTENS,  /* may return a short count, which nothing can repair; also unknown calls */
    STOP_BY_OBJECT, /* a read: it depends on the kind of descriptor */
};

enum timeout_form {
    TIMEOUT_NONE,
    TIMEOUT_MILLISECONDS, /* an int; negative means for ever */
    TIMEOUT_TIMESPEC,     /* a pointer; NULL means for ever */
    TIMEOUT_TIMEVAL,
};

enum descriptor_set { SET_NONE, SET_SELECT, SET_POLL, SET_EPOLL };

struct syscall_facts {
    const char *name; /* NULL for a call that we do not know */
    enum stop_effect stop_effect;
    bool repeatable; /* after EINTR: it has done nothing, unlike close */
    bool moves_data; /* and may do so in parts, between which a stop can end it */
    bool writes;     /* or sends, or flushes */
    bool is_resumed; /* after a stop it goes on as restart_syscall */
    enum timeout_form timeout_form;
    enum descriptor_set descriptor_set; /* how it takes several descriptors to wait on */
    /* Argument positions from 1; 0 where there is none. */
    unsigned char descriptor;
    unsigned char path;
    unsigned char timeout;
    unsigned char written_back;  /* 16 bytes in which an interruption stores the time left */
    unsigned char receive_flags; /* where MSG_WAITALL may stand */
};

/* Never NULL. */
const struct syscall_facts *syscall_facts(long number);
bool syscall_is_known(long number);

/* Whether a thread that sleeps in this call may have moved part of its data already. */
bool syscall_is_transfer(long number);
/* Whether it is a receive that goes on until all the bytes are there. */
bool syscall_waits_for_all(long number, const uint64_t arguments[SYSCALL_ARGUMENT_COUNT]);
/* Whether it is a select or a poll that has any descriptor, and so is not just a sleep. */
bool syscall_polls_descriptors(long number, const uint64_t arguments[SYSCALL_ARGUMENT_COUNT]);

/* What restart_syscall stands for, by the thread's wchan; restart_syscall if that does not tell. */
long syscall_from_wait_channel(const char *channel,
                               const uint64_t arguments[SYSCALL_ARGUMENT_COUNT]);
