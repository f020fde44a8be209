/* Decides when a thread records its stack trace (proto/records.h), and lists its calls. */
#ifndef INSTR_RTCLIENT_CORE_STACK_TRACE_H
#define INSTR_RTCLIENT_CORE_STACK_TRACE_H

#include "rtclient/core/buffer_fast_path.h"

/* These three need no lock. */

/* Whether the thread's next record must follow a stack trace. */
bool stack_trace_is_due(const struct thread_context *context);
/* Makes a stack trace due, if the resync record at `frame` may be in a fiber whose calls the
 * collector does not know. */
void stack_trace_check_resync(struct thread_context *context, const void *frame);
/* Returns the word of a TAG_SIGNAL_STACK record. */
uint64_t read_signal_stack(void);

/* For an interruption of recording, after which the collector knows none of the open calls. */
void stack_trace_require(struct thread_context *context);
/* Call it after opening a buffer. `was_interrupted` is whether events may be missing before it. */
void stack_trace_begin_buffer(struct thread_context *context, bool was_interrupted);

/* Appends `record`, to a new buffer if necessary. The `ticks` of a TAG_CALLER hold its site. */
typedef bool record_appender(struct thread_context *context, struct record record);

/* If a stack trace is due, appends a TAG_CALLER for each call that is open before `next_record`,
 * and sets `context->stack_trace.final_word`. Returns false if `append` fails. */
bool stack_trace_append_callers(struct thread_context *context, struct record next_record,
                                record_appender *append);

#endif
