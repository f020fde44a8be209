#include "collectord/decode/output.h"

enum {
    CHUNK_BYTES = 1 << 20, /* before compression */
    /* Past this in the open chunks of all threads, each is flushed after every batch. */
    MAX_OPEN_CHUNK_BYTES = 32 << 20,
    /* A chunk repeats the stack that it starts with, so a deep stack makes chunks longer. */
    CHUNK_BYTES_PER_FRAME = 8,
    /* So does a large dictionary: an entry costs as much to build and summarize as many events. */
    CHUNK_BYTES_PER_DICTIONARY_ENTRY = 96,
};

void output_add_result(struct thread_decoder *thread, struct decode_result result)
{
    result.serial = thread->serial;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&thread->process->mutex);
    g_queue_push_tail(&thread->process->results, g_memdup2(&result, sizeof result));
}

bool process_decoder_next_result(struct process_decoder *process, struct decode_result *result)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&process->mutex);
    g_autofree struct decode_result *next = g_queue_pop_head(&process->results);
    if (next)
        *result = *next;
    return next;
}

void output_add_gap(struct thread_decoder *thread, uint64_t end_ns, uint64_t lost_events,
                    enum gap_reason reason)
{
    output_add_result(thread, (struct decode_result){.kind = DECODE_GAP,
                                                     .start_ns = thread->next_chunk_ns,
                                                     .time_ns = end_ns,
                                                     .event_count = lost_events,
                                                     .reason = reason});
    thread->next_chunk_ns = MAX(thread->next_chunk_ns, end_ns);
    thread->states = (struct state_decoder){};
}

/* Weights `chunk`, and gives the open calls the start times that it estimates. The next chunk
 * repeats them, and queries match a call across chunks by its start time. */
static void estimate_times(struct thread_decoder *thread, struct chunk *chunk)
{
    g_autoptr(GArray) end_stack = cost_model_fit_chunk(thread->process->cost_model, chunk);
    for (size_t i = 0; i < MIN(end_stack->len, get_stack_depth(thread)); i++) {
        const struct chunk_frame *call = &g_array_index(end_stack, struct chunk_frame, i);
        thread->root[i + 1].start_ns = call->start_ns;
        thread->root[i + 1].start_error_ns = call->start_error_ns;
    }
}

/* Brings the histories of the open calls up to the end of `chunk`. */
static void extend_call_histories(struct thread_decoder *thread, const struct chunk *chunk)
{
    GArray *histories = thread->call_histories;
    size_t kept_count = 0;
    for (size_t depth = 1; depth <= get_stack_depth(thread); depth++) {
        struct window span = {thread->root[depth].start_ns, chunk->end_ns};
        struct call_history history = {chunk->end_ns, {}};
        if (span.from_ns)
            history.states = call_histories_get_states(histories, chunk, depth, span);
        if (!thread_states_are_zero(&history.states))
            kept_count = depth;
        if (kept_count == depth || depth <= histories->len)
            call_histories_set(histories, depth, history);
    }
    g_array_set_size(histories, kept_count);
}

/* Adds the calls that are open at the start of the thread's new chunk. */
static void add_open_calls(struct thread_decoder *thread)
{
    for (const struct stack_frame *frame = thread->root + 1; frame <= thread->top; frame++)
        chunk_builder_add_estimated_open_call(thread->builder, frame->function, frame->start_ns,
                                              frame->start_error_ns);
    for (size_t i = 0; i < MIN(thread->call_histories->len, get_stack_depth(thread)); i++)
        g_array_append_val(thread->builder->chunk->stack_states,
                           g_array_index(thread->call_histories, struct call_history, i).states);
}

void thread_decoder_flush(struct thread_decoder *thread)
{
    if (!thread->builder)
        return;
    thread->context->open_chunk_bytes -= thread->accounted_bytes;
    thread->accounted_bytes = 0;
    site_cache_clear(&thread->site_cache);
    g_clear_pointer(&thread->short_sites, g_free);
    thread->short_site_count = 0;
    struct chunk *chunk = chunk_builder_finish(g_steal_pointer(&thread->builder));
    chunk->has_states = !thread->states.lacks_states;
    if (!chunk->has_states)
        g_array_set_size(chunk->state_intervals, 0);
    if (chunk_has_untimed_calls(chunk))
        estimate_times(thread, chunk);
    extend_call_histories(thread, chunk);
    thread->next_chunk_ns = chunk->end_ns;
    output_add_result(thread, (struct decode_result){.kind = DECODE_CHUNK, .chunk = chunk});
}

struct chunk_builder *output_get_builder(struct thread_decoder *thread)
{
    if (thread->builder && chunk_builder_has_capacity(thread->builder))
        return thread->builder;
    thread_decoder_flush(thread);
    thread->builder = chunk_builder_new(thread->next_chunk_ns);
    thread->builder->chunk->weight = MAX(thread->sample_weight, 1);
    thread->chunk_serial++;
    site_cache_init(&thread->site_cache);
    add_open_calls(thread);
    return thread->builder;
}

void output_append_op(struct thread_decoder *thread, enum op_kind kind, uint64_t time_ns)
{
    struct chunk_builder *builder = output_get_builder(thread);
    struct op_identity op = {.kind = kind, .timed = output_is_timed(thread, time_ns)};
    chunk_builder_append(builder, &op, time_ns, NULL);
}

void process_decoder_set_timed_op_limit(struct process_decoder *process, uint32_t op_count)
{
    process->timed_op_limit = op_count;
}

static bool has_reached_timed_op_limit(const struct thread_decoder *thread)
{
    const struct chunk_builder *builder = thread->builder;
    uint32_t limit = thread->process->timed_op_limit;
    return limit &&
           builder->writer.at[COLUMN_TIMES] - builder->chunk->columns[COLUMN_TIMES]->data >= limit;
}

void output_flush_if_large(struct thread_decoder *thread)
{
    if (!thread->builder)
        return;
    struct decode_context *context = thread->context;
    size_t size = chunk_builder_get_size(thread->builder);
    size_t bytes = size + site_cache_get_bytes(&thread->site_cache) +
                   thread->short_site_count * sizeof *thread->short_sites;
    context->open_chunk_bytes += bytes - thread->accounted_bytes;
    thread->accounted_bytes = bytes;
    size_t limit = (has_reached_timed_op_limit(thread) ? 0 : CHUNK_BYTES) +
                   (size_t)thread->builder->chunk->ops->len * CHUNK_BYTES_PER_DICTIONARY_ENTRY;
    if (context->open_chunk_bytes > MAX_OPEN_CHUNK_BYTES)
        limit = 0;
    if (size >= limit + get_stack_depth(thread) * CHUNK_BYTES_PER_FRAME)
        thread_decoder_flush(thread);
}

void output_pause(struct thread_decoder *thread, uint64_t time_ns)
{
    thread_decoder_flush(thread);
    thread->paused_ns = thread->next_chunk_ns = MAX(thread->next_chunk_ns, time_ns);
}

void output_resume(struct thread_decoder *thread, uint64_t time_ns)
{
    if (thread->paused_ns && !thread->builder)
        output_add_gap(thread, time_ns, 0, GAP_PAUSED);
    thread->paused_ns = 0;
}

bool thread_decoder_has_open_chunk(const struct thread_decoder *thread)
{
    return thread->builder;
}

void thread_decoder_add_count(struct thread_decoder *thread, struct chunk_count count)
{
    chunk_builder_add_count(output_get_builder(thread), count);
}
