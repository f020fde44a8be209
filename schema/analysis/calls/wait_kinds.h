/* What a function is waiting for while its thread is blocked in it. */
#ifndef INSTR_SCHEMA_ANALYSIS_CALLS_WAIT_KINDS_H
#define INSTR_SCHEMA_ANALYSIS_CALLS_WAIT_KINDS_H

#include "schema/reader/catalog.h"

enum wait_kind {
    WAIT_UNKNOWN, /* in code that is not a library function, or in a raw system call */
    WAIT_IN_WORK, /* writes, locks, name lookups, and any other library function */
    WAIT_FOR_SYNC,
    WAIT_IN_SLEEP,
    WAIT_FOR_INPUT,        /* or for the result of a command */
    WAIT_FOR_READINESS,    /* poll, select and epoll, which have a timeout */
    WAIT_FOR_EVENT,        /* a connection or a signal */
    WAIT_FOR_NOTIFICATION, /* a condition, a semaphore, a barrier or a child process */
    WAIT_WITH_TIMEOUT,     /* for a notification */
    WAIT_FOR_THREAD_EXIT,
};

enum wait_kind get_wait_kind(const struct function *function);

#endif
