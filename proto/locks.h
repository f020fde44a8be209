/* The events of libinstr_locks. Each has one word, the address of a lock or a condition variable.
 */
#ifndef INSTR_PROTO_LOCKS_H
#define INSTR_PROTO_LOCKS_H

/* Indexes of the sites in rtclient/wrappers/locks.textproto. */
enum lock_site {
    /* Another thread holds the lock, and this thread is about to block. Its next event ends the
       wait. */
    WAIT_MUTEX,
    WAIT_READ,
    WAIT_WRITE,
    WAIT_CONDITION,
    /* Recorded once the lock is held. */
    ACQUIRE_MUTEX,
    ACQUIRE_READ,
    ACQUIRE_WRITE,
    RELEASE, /* recorded while the lock is still held */
    GIVE_UP, /* a wait timed out or failed */
    WAKE,    /* a wait for a condition variable succeeded */
    SIGNAL,
    LOCK_SITE_COUNT,
};

#endif
