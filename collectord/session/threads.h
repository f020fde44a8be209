/* A process's threads: their rows in the store, their input to the decoder, and the decoder's
 * results. */
#ifndef INSTR_COLLECTORD_SESSION_THREADS_H
#define INSTR_COLLECTORD_SESSION_THREADS_H

#include "collectord/session/state.h"

/* Null if there is none. */
struct thread *thread_find(const struct process *process, uint32_t serial);
/* `entry.key` is set from the other arguments. */
struct thread *thread_new(struct process *process, struct thread_entry entry,
                          struct thread_decoder_settings settings);
/* Also takes the thread's name from `info`. Null past the limit on threads. */
struct thread *thread_get_or_create(struct process *process, uint32_t serial,
                                    const struct thread_info *info, GError **error);
/* Takes the thread's name from the kernel, where that is possible. */
void thread_refresh_name(struct process *process, struct thread *thread);
/* The same for a connected process in any pid namespace. `tid` is in that of the collector. */
void thread_read_name(struct process *process, struct thread *thread, uint32_t tid);

/* Each of the following may reject the process, and may end and free any of its threads. */

/* Has `batch` decoded later, perhaps on another thread; see decode_queue_push. */
void thread_queue_batch(struct process *process, struct thread *thread, struct batch batch,
                        void *allocation);
/* Passes on the results that the queued batches have had so far. */
void threads_take_results(struct process *process);
/* Returns when all queued batches are decoded and their results passed on. From then until the next
 * thread_queue_batch, the caller may use the process's decoders and change what they read. */
void threads_wait_for_decoders(struct process *process);

/* Decodes `inputs` now, after the thread's queued batches. */
void thread_submit_inputs(struct process *process, struct thread *thread,
                          const struct thread_input *inputs, size_t count);
/* See process_decoder_release. */
void threads_release_inputs(struct process *process, uint64_t time_ns);
/* See thread_decoder_pop_disabled. The decoders must be idle. */
void threads_pop_disabled(struct process *process, uint64_t time_ns);
/* See thread_decoder_finish. Frees only `thread`. */
void thread_finish(struct process *process, struct thread *thread, enum op_kind pop_kind,
                   uint64_t ended_ns);
/* Passes the decoder's results to the pipeline. Needed after calling the decoder directly. */
void threads_submit_results(struct process *process);

#endif
