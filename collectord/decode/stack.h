/* Keeps a thread's call stack right when entries and exits do not balance, by appending the pushes
 * and pops that the records imply. `offset` is a frame offset, as in struct stack_frame. */
#ifndef INSTR_COLLECTORD_DECODE_STACK_H
#define INSTR_COLLECTORD_DECODE_STACK_H

#include "collectord/decode/state.h"

void stack_init(struct thread_decoder *thread);
void stack_free(struct thread_decoder *thread);

/* Each of these three readies the stack for a record of that role. False if the process has too
 * many open calls. */
bool stack_prepare_entry(struct thread_decoder *thread, uint64_t offset, uint64_t time_ns);
bool stack_prepare_exit(struct thread_decoder *thread, uint64_t function, uint64_t offset,
                        uint64_t time_ns);
/* `function` is 0 for one that has no entry site, and so no frame. */
bool stack_resync(struct thread_decoder *thread, uint64_t function, uint64_t offset,
                  uint64_t time_ns);
/* Suspends all open calls, before a switch to another stack. */
void stack_switch(struct thread_decoder *thread, uint64_t offset, uint64_t time_ns);
/* Whether `offset` lies on another stack than the innermost call. */
bool stack_is_on_other_stack(const struct thread_decoder *thread, uint64_t offset);

void stack_set_signal_stack(struct thread_decoder *thread, uint64_t address, uint64_t size);
void stack_pop_all(struct thread_decoder *thread, enum op_kind pop_kind, uint64_t time_ns);
/* For an interruption of recording: pops all calls with OP_TRUNCATED and forgets the suspended
 * ones. The next stack trace has those that are still open. */
void stack_reset(struct thread_decoder *thread, uint64_t time_ns);
/* Inserts the calls of `frames` that the stack lacks, with unknown start times. `frames` has struct
 * stack_frame, outermost first. Returns false if the stack may still lack some. */
bool stack_add_missing_calls(struct thread_decoder *thread, const GArray *frames, uint64_t time_ns);

/* A forked child starts inside its parent's calls. `token` pairs the two. */
void stack_save_for_fork(const struct thread_decoder *thread, uint64_t token);
void stack_restore_after_fork(struct thread_decoder *thread, uint64_t token, uint64_t time_ns);

#endif
