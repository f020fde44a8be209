/* Tells the blocks that libc allocates for the program from those that it keeps for itself. */
#ifndef INSTR_RTCLIENT_WRAPPERS_HEAP_OWNERSHIP_H
#define INSTR_RTCLIENT_WRAPPERS_HEAP_OWNERSHIP_H

#include "proto/heap.h"

/* The requester of the blocks that libc allocates now, which depends on the libc function that the
 * thread is in. */
extern thread_local enum requester libc_requester;

void redirect_libc_functions(void);

/* Records that the program now owns `block`, which libc allocated. Defined in heap.c. */
void record_transfer(const void *block);

#endif
