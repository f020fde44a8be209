/* The append protocol (buffer_fast_path.h) for an event group, whose record is built in place while
 * the program runs. The pass emits buffer_extend_group as assembly.
 *
 * The first step claims the head unit, so that any other event seals the buffer. Each step writes
 * its words, and then swaps the buffer's `progress` from the previous step's value to its own. The
 * last step commits the record instead. That one swap is when the event is recorded: buffer_seal,
 * or the collector if the thread has stopped, makes a record of the steps up to `progress`.
 *
 * Each function returns false if its step is not recorded. The caller then records that event, and
 * each later one of the group, on its own. */
#ifndef INSTR_RTCLIENT_CORE_BUFFER_GROUPS_H
#define INSTR_RTCLIENT_CORE_BUFFER_GROUPS_H

#include "rtclient/core/buffer_fast_path.h"

/* Added to the free value of a claimed unit. The result is not free, short or a limit. */
enum { UNIT_CLAIMED = RECORD_UNIT_SIZE };

struct group_step {
    uint32_t step;
    const uint64_t *words;
    struct step_shape shape;
};

/* Writes the recorded words of `step` at `cursor`. */
ALWAYS_INLINE bool write_step_words(struct buffer *buffer, uint32_t cursor, struct group_step step)
{
    SCALAR_LOOP
    for (uint32_t i = 0; i < step.shape.word_count; i++) {
        if (!(step.shape.recorded_mask >> i & 1))
            continue;
        if (UNLIKELY(!write_word(buffer, cursor, step.words[i])))
            return false;
        cursor += sizeof(uint64_t);
    }
    return true;
}

/* Also fails if the longest group would pass the limit. Stores the new progress in `progress`. */
ALWAYS_INLINE bool buffer_begin_group(struct buffer *buffer, uint32_t first_site,
                                      struct group_step step, uint64_t *progress)
{
    uint32_t cursor = read_cursor(buffer);
    uint64_t old_progress = atomic_load_explicit(&buffer->progress, memory_order_relaxed);
    *progress = encode_progress(cursor, first_site, step.step);
    return has_room(buffer, cursor, GROUP_MAX_SIZE) &&
           !UNLIKELY(!write_unit(buffer, cursor, cursor + UNIT_CLAIMED)) &&
           write_step_words(buffer, cursor + RECORD_UNIT_SIZE, step) &&
           swap_field(&buffer->progress, old_progress, *progress);
}

/* Completes the record that `progress` describes. */
ALWAYS_INLINE bool buffer_commit_group(struct buffer *buffer, uint64_t progress)
{
    uint32_t cursor = get_progress_cursor(progress);
    uint64_t committed = atomic_load_explicit(&buffer->committed, memory_order_relaxed);
    if (UNLIKELY(!swap_unit(buffer, cursor, cursor + UNIT_CLAIMED, get_progress_head(progress))) ||
        !commit_record(buffer, committed, cursor, get_progress_size(progress),
                       get_step_event_count(progress)))
        return false;
    /* Only the first step has counted down. The context is null if a signal handler has forked. */
    struct thread_context *context = __instr_thread.context;
    if (CALLER_COUNTS_DOWN && context)
        context->sampling.steps += get_step_event_count(progress) - 1;
    return true;
}

/* Returns false if the buffer was sealed after the step that stored `progress`, which is not 0. */
ALWAYS_INLINE bool is_group_open(const struct buffer *buffer, uint64_t progress)
{
    return atomic_load_explicit(&buffer->progress, memory_order_relaxed) == progress;
}

/* Advances `*progress` to `step`. Also fails if the countdown has skipped the previous step. */
ALWAYS_INLINE bool buffer_extend_group(struct buffer *buffer, uint32_t first_site,
                                       struct group_step step, uint64_t *progress)
{
    uint64_t old_progress = *progress;
    uint32_t cursor = get_progress_cursor(old_progress);
    *progress = encode_progress(cursor, first_site, step.step);
    if (UNLIKELY(get_step_event_count(old_progress + STEP_EVENT) !=
                 get_step_event_count(step.step)) ||
        UNLIKELY(!is_group_open(buffer, old_progress)) ||
        !write_step_words(buffer, cursor + get_progress_size(old_progress), step))
        return false;
    return step.shape.is_last ? buffer_commit_group(buffer, *progress)
                              : swap_field(&buffer->progress, old_progress, *progress);
}

#endif
