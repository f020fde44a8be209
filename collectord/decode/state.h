/* The decoder's structs, private to this directory. Each file calls only those after it:
 * reorder_queue.c, batches.c, records.c, short_records.c, stack_traces.c, stack.c, states.c,
 * output.c. */
#ifndef INSTR_COLLECTORD_DECODE_STATE_H
#define INSTR_COLLECTORD_DECODE_STATE_H

#include "collectord/decode/cost_model.h"
#include "collectord/decode/decoder.h"
#include "collectord/decode/site_cache.h"
#include "schema/format/chunk_builder.h"
#include "schema/format/chunk_states.h"

enum {
    /* The calls that one stack switch or fork carries over. Those further out become unknown. */
    MAX_CARRIED_FRAMES = 1024,
};

/* Threads of one context, and of one process, are decoded in parallel. Their shared fields are
 * atomic, guarded by `mutex`, or changed only by exclusive calls (decoder.h). */
struct decode_context {
    _Atomic uint64_t tick_rate;
    _Atomic size_t open_chunk_bytes; /* of all threads */
    _Atomic size_t pending_bytes;    /* in all reorder queues */

    GMutex mutex;
    GQueue fork_stacks; /* stack.c, newest first */
};

struct process_decoder {
    struct decode_context *context;
    struct process_decoder_settings settings;
    struct cost_model *cost_model;
    _Atomic bool is_aborted, is_multithreaded;
    _Atomic size_t frame_capacity; /* that all threads' stacks have grown by */
    _Atomic size_t pending_bytes;
    _Atomic uint32_t timed_op_limit; /* of a chunk, or 0 */
    uint64_t watermark_ns;           /* stack switches up to this time may be decoded */

    GMutex mutex;
    GQueue results;
    GHashTable *suspended_frames; /* stack.c: by frame address */
    GArray *short_tag_sites;      /* uint32_t site numbers, by short tag; 0 if unknown */
    GSequence *waiting_threads;   /* by switch_ns */
};

/* An alternate signal stack can be a local array of one of the thread's calls, and so have higher
 * offsets than the call that a handler interrupts. That call then gets the root's offset until the
 * handler is left. */
struct signal_stack {
    uint64_t offset, size;
    size_t interrupted_depth; /* of that call, or 0 */
    uint64_t saved_offset;    /* the interrupted call's real frame offset */
};

/* How to decode the short records of one tag into the open chunk. No record matches all zeros. */
struct short_site {
    /* The bounds of the top frame's key minus the record's: an entry must be below that frame, and
     * an exit must match it. */
    int64_t min_difference;
    uint64_t range;
    uint64_t function;
    int32_t stack_step; /* plus or minus the size of a struct stack_frame */
    uint16_t op_index;
};

/* The end of the open chunk at the last state reading. */
struct period_start {
    uint64_t chunk_serial, time_ns;
    size_t offsets[COLUMN_COUNT], interval_count;
};

/* Private to states.c, but that a gap clears it. */
struct state_decoder {
    struct state_reading reading; /* the last one; its time is 0 if there is none */
    struct period_start period_start;
    uint64_t unread_blocked_ns, unread_runnable_ns; /* since the run delay last changed */
    bool lacks_states;
};

/* See stack_traces.c. Each array is null while it is not in use. */
struct stack_traces {
    GArray *callers;         /* of the stack trace that is being decoded */
    GArray *replayed_frames; /* struct stack_frame, outermost first */
};

struct thread_decoder {
    struct process_decoder *process;
    struct decode_context *context;
    uint32_t serial;
    uint64_t stack_top;

    struct decode_position position;
    uint64_t event_at_offset; /* the number of the event at position.offset */
    bool is_unreadable; /* the rest of the buffer has a site of a module that was never sent */
    uint64_t clock_ns, base_offset; /* what the ticks and frames of timed records count from */
    uint64_t last_pause_ns; /* the time in the last TAG_PAUSE, which the next buffer repeats */
    uint64_t paused_ns;     /* 0 unless recording is paused */
    uint32_t sample_weight; /* of new chunks; 0 until sampling first skips */

    /* `root` is a sentinel with the highest offset; `last` is the end of the allocation. */
    struct stack_frame *root, *top, *last;
    struct signal_stack signal_stack;
    uint64_t switch_offset; /* of the last ROLE_SWITCH record, until the next resync; or 0 */
    bool is_stack_complete; /* false if it may lack outer calls */
    struct stack_traces stack_traces;

    uint64_t switch_ns;    /* of the stack switch at position.offset, while it must wait; or 0 */
    GQueue pending_inputs; /* struct thread_input, queued meanwhile */

    GArray *samples; /* struct buffer_sample; null until there is one */
    uint32_t next_sample;

    struct state_decoder states;
    GArray *call_histories;        /* of the open calls; see chunk_states.h */
    GHashTable *library_functions; /* a set of the keys of those it has called, or null */

    struct chunk_builder *builder; /* of the open chunk, or null */
    uint64_t chunk_serial;         /* counts the thread's chunks from 1 */
    struct site_cache site_cache;
    struct short_site *short_sites; /* by short tag; null until the chunk has a short record */
    uint32_t short_site_count;
    bool is_flush_due;      /* the size of the chunk has not been checked since the last buffer */
    size_t accounted_bytes; /* its part of decode_context.open_chunk_bytes */
    uint64_t next_chunk_ns; /* the start of the next chunk */
};

static inline bool has_short_records(const struct thread_decoder *thread)
{
    return thread->short_sites;
}

static inline size_t get_stack_depth(const struct thread_decoder *thread)
{
    return thread->top - thread->root;
}

#endif
