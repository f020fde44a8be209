/* Turns the records of traced threads (proto/records.h) into chunks and gaps.
 *
 * The decoder does no I/O and reads no clock. A call queues its results on the process's decoder,
 * where process_decoder_next_result finds them in order. Input is not trusted: the first fault
 * becomes a DECODE_ERROR result, and all later input of that process is ignored.
 *
 * Calls on different thread decoders may run in parallel, and calls on one may not. Calls on the
 * context and on a process decoder may run in parallel with them, except for those marked
 * exclusive: these need all thread decoders of the process to be idle. Times are Unix nanoseconds.
 */
#ifndef INSTR_COLLECTORD_DECODE_DECODER_H
#define INSTR_COLLECTORD_DECODE_DECODER_H

#include "collectord/decode/module_map.h"
#include "proto/records.h"
#include "schema/format/chunk.h"
#include "schema/store/store.h"

/* More than a process executes in years, and few enough to add up without overflow. */
#define MAX_EVENTS (UINT64_C(1) << 58)

/* A time of a process's monotonic clock as Unix time, clamped so that sums cannot overflow. */
static inline uint64_t convert_to_wall_time(uint64_t monotonic_ns, int64_t wall_offset_ns)
{
    return CLAMP(monotonic_ns + wall_offset_ns, 1, UINT64_C(1) << 62);
}

/* What the decoders of all processes share: memory limits, and stacks saved at fork. */
struct decode_context *decode_context_new(void);
void decode_context_free(struct decode_context *context);
/* `tick_rate` is nanoseconds per tick, times 2^32. */
void decode_context_set_tick_rate(struct decode_context *context, uint64_t tick_rate);

/* The caller owns the pointers, and may change what they point to (exclusive). */
struct process_decoder_settings {
    const struct module_map *modules;
    GHashTable *disabled_functions; /* a set of function keys */
    int64_t wall_offset_ns;         /* from the process's monotonic clock to Unix time */
    uint64_t fork_token;            /* of the parent's TAG_FORK record, or 0 */
    /* A set of the functions whose calls are only counted, or null. Like disabled functions, they
     * record no exit. */
    GHashTable *counted_functions;
    struct tracer_costs tracer_costs;
};

struct process_decoder *process_decoder_new(struct decode_context *context,
                                            struct process_decoder_settings settings);
/* All of its threads must have ended, and all results must have been taken. */
void process_decoder_free(struct process_decoder *process);
/* Ignores all input from now on, queued input too. */
void process_decoder_abort(struct process_decoder *process);
/* Tells which site number a short tag stands for. Call it before submitting records with that tag.
 */
void process_decoder_add_short_tag(struct process_decoder *process, uint16_t short_tag,
                                   uint32_t site_number);
/* Has chunks flushed early, when they have `op_count` timed ops; or, with 0, not. */
void process_decoder_set_timed_op_limit(struct process_decoder *process, uint32_t op_count);

enum decode_result_kind {
    DECODE_EVENTS,     /* `event_count` more events are in the thread's chunks */
    DECODE_CHUNK,      /* `chunk` is finished; the caller owns it */
    DECODE_GAP,        /* from `start_ns` to `time_ns`, with `event_count` lost events */
    DECODE_SNAPSHOT,   /* the program called instr_snapshot() at `time_ns` */
    DECODE_THREAD_END, /* at `time_ns`, or 0 if unknown; the thread's decoder has been freed */
    DECODE_ERROR,      /* the caller owns `error` */
};

struct decode_result {
    enum decode_result_kind kind;
    uint32_t serial; /* of the thread */
    uint64_t start_ns, time_ns, event_count;
    enum gap_reason reason;
    struct chunk *chunk;
    GError *error;
};

/* False if none is left. */
bool process_decoder_next_result(struct process_decoder *process, struct decode_result *result);

struct thread_decoder_settings {
    uint32_t serial;
    uint64_t stack_top;
    uint64_t start_ns;   /* of its first chunk */
    uint64_t next_event; /* earlier events were stored or counted as lost by another collector */
};

struct thread_decoder *thread_decoder_new(struct process_decoder *process,
                                          struct thread_decoder_settings settings);
/* Pops the open calls with `pop_kind`, OP_END or OP_TRUNCATED, at `ended_ns`, which is 0 if
 * unknown. Without that time, a pause lasts until `now_ns`. Frees `thread`, which must have no
 * queued input.
 */
void thread_decoder_finish(struct thread_decoder *thread, enum op_kind pop_kind, uint64_t ended_ns,
                           uint64_t now_ns);

/* The contents of one buffer. It may be submitted again with more records, and each is decoded
 * once. */
struct batch {
    uint64_t sequence;    /* counts the thread's buffers from 1 */
    uint64_t first_event; /* the number of events that the thread had before */
    uint32_t event_count;
    bool is_uncommitted; /* an event group under way, whose events will come again in this buffer */
    const uint8_t *records;
    size_t size;
};

/* A batch; or, if `time_ns` is not 0, the statement that by then the thread had executed
 * `executed_events`, and with `is_last` that it ended. */
struct thread_input {
    struct batch batch;
    uint64_t time_ns, executed_events;
    bool is_last;
};

/* Decodes `input`, or copies it to the reorder queue (reorder_queue.c) if it has to wait for other
 * threads. With `is_last` it may free `thread`. */
void thread_decoder_submit(struct thread_decoder *thread, const struct thread_input *input);
/* Input waits only in a process that has had several threads. */
void process_decoder_set_multithreaded(struct process_decoder *process, bool is_multithreaded);
/* Decodes queued input, given that all threads' records up to `time_ns` have been submitted.
 * Exclusive. Any of the process's thread decoders may end. */
void process_decoder_release(struct process_decoder *process, uint64_t time_ns);
/* Whether so much input is queued that the caller should call process_decoder_release soon. */
bool process_decoder_needs_release(const struct process_decoder *process);
/* Whether the caller must release all of the process's queued input now, to bound memory. */
bool process_decoder_is_queue_full(const struct process_decoder *process);

/* At `time_ns`, the thread had written `offset` bytes of its buffer `sequence`. */
struct buffer_sample {
    uint64_t sequence, time_ns;
    uint32_t offset;
};

/* Samples must be added in order, and before the records after their positions are submitted. */
void thread_decoder_add_sample(struct thread_decoder *thread, struct buffer_sample sample);

struct decode_position {
    uint64_t sequence;   /* of the buffer being decoded */
    uint32_t offset;     /* of its first record that is not decoded yet */
    uint64_t next_event; /* the number of the first event neither decoded nor counted as lost */
};

struct decode_position thread_decoder_get_position(const struct thread_decoder *thread);

/* An open call. `offset` is its frame address minus the top of the thread's own stack, modulo 2^64.
 * So a callee's offset is below its caller's, and those on a signal or fiber stack are below all on
 * the thread's own. */
struct stack_frame {
    uint64_t offset, function;
    uint64_t start_ns; /* 0 when unknown */
    /* 0 when measured. For a call that was entered untimed in the open chunk it is
     * TIME_ERROR_UNKNOWN, and `start_ns` is the last measured time before the entry. */
    uint64_t start_error_ns;
    uint64_t key; /* private to short_records.c; 0 in a new frame */
};

/* The open calls, outermost first. Valid until the thread's next input. */
const struct stack_frame *thread_decoder_get_stack(const struct thread_decoder *thread,
                                                   size_t *depth);
/* Pops the calls of disabled and of counted functions, whose exits will not be recorded. Their
 * callees go on. */
void thread_decoder_pop_disabled(struct thread_decoder *thread, uint64_t time_ns);

/* The time of the thread's latest timed op. */
uint64_t thread_decoder_get_time(const struct thread_decoder *thread);
/* Extends the open calls to `reading.time_ns`, when the thread was still at its last decoded
 * record, with the states that follow from the reading. Its fault counts are ignored. If its
 * `cpu_ns` is 0, the states are estimated, and only a thread that seems blocked is extended. */
void thread_decoder_add_observation(struct thread_decoder *thread, struct state_reading reading);
/* The same, for a thread that exit() ended, of which only the CPU time is known. */
void thread_decoder_add_final_cpu_time(struct thread_decoder *thread, uint64_t time_ns,
                                       uint64_t cpu_ns);

/* These act on the thread's open chunk, the one under construction. */
bool thread_decoder_has_open_chunk(const struct thread_decoder *thread);
void thread_decoder_add_count(struct thread_decoder *thread, struct chunk_count count);
void thread_decoder_advance_clock(struct thread_decoder *thread, uint64_t time_ns);
/* Appends a time after its last untimed records, without which a slow call among them would get no
 * time: that of the first sample at their end, or else of `fallback` if that is at their end. */
void thread_decoder_bound_last_records(struct thread_decoder *thread,
                                       struct buffer_sample fallback);
/* Makes it a result, if there is one. */
void thread_decoder_flush(struct thread_decoder *thread);

#endif
