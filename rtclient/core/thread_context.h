/* The table of thread contexts. The context at index i uses slot i of the mapping. */
#ifndef INSTR_RTCLIENT_CORE_THREAD_CONTEXT_H
#define INSTR_RTCLIENT_CORE_THREAD_CONTEXT_H

#include "proto/wire.pb-c.h"
#include "rtclient/core/thread_state.h"

/* The open buffer of a thread that has none, or that holds the lock. It is all zeros, so every
 * append fails. */
extern struct buffer closed_buffer;

/* Starts with an empty table. Returns false if memory is exhausted. */
bool thread_table_start(void);
/* Zeroes the table in a forked child, where the kernel has not. Needs no lock. */
void thread_table_clear(void);
/* Frees the contexts of threads that have exited. */
void reclaim_contexts(void);
/* Returns true while a full socket keeps many exited threads' buffers in use, so that new threads
 * should open none. */
bool thread_table_is_congested(void);
/* At exit: finalizes all event counts, and sends the buffers that are not in the shared file. */
void finalize_contexts(void);
void build_thread_list(Instr__ThreadList *thread_list);
/* Registers the destructor that reports thread exits. Needs no lock. */
void register_thread_destructor(void);

/* Returns the calling thread's context, with its countdown accounted for. Creates it on first use;
 * returns null if that fails. */
struct thread_context *get_current_context(void);
struct thread_context *get_context_at(size_t index);
size_t get_context_index(const struct thread_context *context);

#endif
