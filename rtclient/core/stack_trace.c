/* A stack trace is required whenever recording begins inside calls. Other buffers start with an
 * optional one, because a collector that restarts has no earlier buffer. */
#include "rtclient/core/stack_trace.h"

#include "rtclient/base/identity.h"
#include "rtclient/base/system_call.h"
#include "rtclient/base/unwinder.h"
#include "rtclient/core/entry_points.h"
#include "rtclient/core/modules.h"
#include "rtclient/core/sampling.h"
#include "rtclient/transport/mapping.h"

#include <signal.h>

enum {
    /* A deeper stack gets fewer optional traces, which bounds their cost per buffer. */
    FRAMES_PER_BUFFER = 256,
    /* A sampling burst grows by this much per frame of its trace, for the same reason. */
    BURST_BYTES_PER_FRAME = 64,
};

EXPORT _Atomic uint32_t __instr_interruption_count;

/* Hashes of the frame addresses that have had a resync record since the last interruption. A
 * collision costs one more stack trace. */
static _Atomic uint16_t resync_hashes[1 << 16];

static bool is_requested(const struct thread_context *context)
{
    return context->stack_trace.request_count != mapping_get_stack_request_count();
}

bool stack_trace_is_due(const struct thread_context *context)
{
    return context->stack_trace.demand || is_requested(context);
}

void stack_trace_check_resync(struct thread_context *context, const void *frame)
{
    const uint64_t multiplier = UINT64_C(0x9e3779b97f4a7c15);
    uint32_t interruption_count = __instr_interruption_count;
    if (!interruption_count)
        return;
    uint64_t hash = (uintptr_t)frame * multiplier;
    hash = ((hash ^ hash >> 32) + interruption_count) * multiplier;
    _Atomic uint16_t *known_hash = &resync_hashes[hash >> 48];
    if (atomic_load_explicit(known_hash, memory_order_relaxed) == (uint16_t)(hash >> 32 | 1))
        return;
    atomic_store_explicit(known_hash, hash >> 32 | 1, memory_order_relaxed);
    context->stack_trace.demand = DEMAND_REQUIRED;
}

uint64_t read_signal_stack(void)
{
    stack_t stack = {};
    SYS(sigaltstack, NULL, &stack);
    return (uintptr_t)stack.ss_sp | stack.ss_size >> 10 << RECORD_ADDRESS_BITS;
}

void stack_trace_require(struct thread_context *context)
{
    context->stack_trace.demand = DEMAND_REQUIRED;
    context->stack_trace.has_final_word = false;
    __instr_interruption_count++;
}

void stack_trace_begin_buffer(struct thread_context *context, bool was_interrupted)
{
    struct stack_trace_state *state = &context->stack_trace;
    bool is_first = context->sequence == 1;
    /* A thread starts in no call, unless a fork created it. The collector copies the parent's calls
     * if there is a fork token. */
    bool is_forked = is_first && get_identity()->is_forked && context->slot->serial == 1;
    if (was_interrupted || (is_forked && !get_identity()->fork_token))
        stack_trace_require(context);
    else if (state->buffers_to_skip)
        state->buffers_to_skip--;
    else if (!state->demand && !state->has_final_word && (!is_first || is_forked))
        state->demand = DEMAND_OPTIONAL;
    __instr_interruption_count += is_forked; /* the parent's fibers are not copied */
}

struct caller_writer {
    struct thread_context *context;
    record_appender *append;
    const struct record *next_record;
    uint32_t call_count;
    bool has_failed;
};

static bool append_caller(const struct instr_function_prefix *function, const void *frame,
                          void *data)
{
    struct caller_writer *writer = data;
    const struct record *next = writer->next_record;
    uint32_t site = modules_find_site(function->table_hash, function->entry_site, next->tag);
    if (!site || (site == next->tag && frame == next->frame)) /* its entry comes next */
        return true;
    writer->has_failed = !writer->append(
        writer->context,
        (struct record){.tag = TAG_CALLER, .timed = true, .ticks = site, .frame = frame});
    return !writer->has_failed && ++writer->call_count < STACK_TRACE_MAX_CALLS;
}

static void accept_request(struct thread_context *context)
{
    static uint32_t process_request_count;
    uint32_t request_count = mapping_get_stack_request_count();
    __instr_interruption_count += request_count != process_request_count;
    context->stack_trace.request_count = process_request_count = request_count;
    context->stack_trace.demand = DEMAND_REQUIRED;
}

bool stack_trace_append_callers(struct thread_context *context, struct record next_record,
                                record_appender *append)
{
    struct stack_trace_state *state = &context->stack_trace;
    if (is_requested(context))
        accept_request(context);
    if (!state->demand || context->sampling.remaining_skip_steps || next_record.tag == TAG_PAUSE)
        return true;
    bool is_required = state->demand == DEMAND_REQUIRED;
    uint64_t signal_stack = is_required ? read_signal_stack() : 0;
    if (signal_stack &&
        !append(context,
                (struct record){.tag = TAG_SIGNAL_STACK, .words = &signal_stack, .count = 1}))
        return false;
    struct caller_writer writer = {context, append, &next_record, 0, false};
    size_t frame_count = unwind_stack(append_caller, &writer);
    if (writer.has_failed)
        return false;
    if (is_required)
        sampling_extend_burst(&context->sampling, frame_count * BURST_BYTES_PER_FRAME);
    state->demand = DEMAND_NONE;
    state->buffers_to_skip = frame_count / FRAMES_PER_BUFFER;
    state->final_word = writer.call_count | (is_required ? STACK_TRACE_IS_REQUIRED : 0);
    state->has_final_word = true;
    return true;
}
