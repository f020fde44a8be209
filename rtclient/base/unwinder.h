/* Walks the calling thread's stack, and finds the calls of traced functions.
 *
 * libgcc's unwinder may call malloc in a static program, and crashes at the base of a fiber whose
 * return address is not valid. This one checks each page of the stack before it reads there. */
#ifndef INSTR_RTCLIENT_BASE_UNWINDER_H
#define INSTR_RTCLIENT_BASE_UNWINDER_H

#include "proto/abi.h"

/* `frame` is the call's frame address (proto/abi.h). Returns false to end the walk. */
typedef bool call_visitor(const struct instr_function_prefix *function, const void *frame,
                          void *data);

/* Calls `visit` for each open call of a function that has a prefix, innermost first. Stops at the
 * base of the stack, or at code without call frame information. Returns the number of frames,
 * traced or not. All signals must be blocked, and only one thread may call it at a time. */
size_t unwind_stack(call_visitor *visit, void *data);

/* To be called when an object is loaded: it may have the same addresses as an unloaded one, but
 * other unwind rules. Needs no lock. */
void invalidate_unwind_cache(void);

#endif
