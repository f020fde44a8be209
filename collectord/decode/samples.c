#include "collectord/decode/samples.h"

#include "collectord/decode/output.h"

/* Of a thread whose records do not arrive. Past it, the oldest half is dropped. */
enum { MAX_PENDING_SAMPLES = 1 << 14 };

static const struct buffer_sample *peek_sample(const struct thread_decoder *thread)
{
    return thread->samples && thread->next_sample < thread->samples->len
               ? &g_array_index(thread->samples, struct buffer_sample, thread->next_sample)
               : NULL;
}

void thread_decoder_add_sample(struct thread_decoder *thread, struct buffer_sample sample)
{
    if (!thread->samples)
        thread->samples = g_array_new(FALSE, FALSE, sizeof sample);
    if (thread->samples->len == MAX_PENDING_SAMPLES)
        thread->next_sample = MAX(thread->next_sample, MAX_PENDING_SAMPLES / 2);
    if (2 * thread->next_sample >= thread->samples->len) {
        g_array_remove_range(thread->samples, 0, thread->next_sample);
        thread->next_sample = 0;
    }
    g_array_append_val(thread->samples, sample);
}

uint32_t samples_apply(struct thread_decoder *thread, uint32_t offset)
{
    uint64_t sequence = thread->position.sequence;
    for (const struct buffer_sample *sample; (sample = peek_sample(thread));
         thread->next_sample++) {
        if (sample->sequence > sequence)
            break;
        if (sample->sequence == sequence && sample->offset > offset)
            return sample->offset;
        if (sample->sequence == sequence && sample->offset == offset && !thread->paused_ns &&
            offset)
            chunk_builder_add_sample(output_get_builder(thread), sample->time_ns);
    }
    return UINT32_MAX;
}

static bool is_at_position(const struct thread_decoder *thread, const struct buffer_sample *sample)
{
    return sample && sample->sequence == thread->position.sequence &&
           sample->offset == thread->position.offset;
}

void thread_decoder_bound_last_records(struct thread_decoder *thread, struct buffer_sample fallback)
{
    const struct buffer_sample *sample =
        is_at_position(thread, peek_sample(thread)) ? peek_sample(thread) : &fallback;
    if (!has_short_records(thread) || chunk_builder_ends_with_timed_op(thread->builder) ||
        !is_at_position(thread, sample))
        return;
    /* The sample keeps any idle time before it from going to the calls. */
    chunk_builder_add_sample(output_get_builder(thread), sample->time_ns);
    output_append_op(thread, OP_CLOCK, sample->time_ns);
}
