/* The stubs of event groups. */
#include "rtclient/core/buffer_groups.h"
#include "rtclient/core/entry_points.h"
#include "rtclient/stubs/stubs.h"

ALWAYS_INLINE bool try_step(const struct instr_module *module, struct group_step step,
                            bool is_first, uint64_t *progress)
{
    uint32_t first_site = __atomic_load_n(&module->first_site, __ATOMIC_ACQUIRE);
    if (!is_first)
        return buffer_extend_group(get_open_buffer(), first_site, step, progress);
    return !UNLIKELY(!first_site) &&
           !UNLIKELY(is_site_disabled(first_site + get_step_site(step.step))) &&
           buffer_begin_group(get_open_buffer(), first_site, step, progress);
}

ALWAYS_INLINE bool is_first_step(uint32_t step)
{
    return get_step_event_count(step) == 1;
}

/* Handles a step that try_step could not record. Returns the group's progress. */
__attribute__((preserve_most, noinline, cold)) static uint64_t
record_failed_step(struct instr_module *module, uint32_t step, const uint64_t *words,
                   uint32_t shape_bits)
{
    struct step_shape shape = decode_step_shape(shape_bits);
    uint32_t site = get_step_site(step);
    if (module->first_site && is_site_disabled(module->first_site + site))
        return 0;
    if (is_first_step(step) && read_cursor(get_open_buffer())) {
        __instr_reserve_group();
        if (__instr_thread.countdown > 0) { /* a pause or a skip of sampling has begun */
            __atomic_sub_fetch(&__instr_thread.countdown, 1, __ATOMIC_RELAXED);
            return 0;
        }
        uint64_t progress;
        if (try_step(module, (struct group_step){step, words, shape}, true, &progress))
            return progress;
    }
    struct record record = {.events = 1, .words = words, .count = shape.word_count};
    if (!record_fast_path(module, site, record))
        __instr_record_slow_path(module, site, NULL, words, shape.word_count, true);
    return 0;
}

/* Keeps `word` out of memory on the fast path. */
__attribute__((preserve_most, noinline, cold)) static uint64_t
record_failed_word_step(struct instr_module *module, uint32_t step, uint64_t word)
{
    return record_failed_step(
        module, step, &word,
        encode_step_shape((struct step_shape){.word_count = 1, .recorded_mask = 1}));
}

ALWAYS_INLINE uint64_t record_word_step(struct instr_module *module, uint32_t step, uint64_t word,
                                        uint64_t progress, bool is_first, bool is_last)
{
    if (should_skip_event())
        return progress;
    bool is_recorded = is_first || get_step_word_count(step ^ progress);
    struct group_step group_step = {step, &word, {1, is_recorded, is_last}};
    if (UNLIKELY(!try_step(module, group_step, is_first, &progress)))
        return record_failed_word_step(module, step, word);
    return progress;
}

INSTR_STUB uint64_t __instr_begin_group(struct instr_module *module, uint32_t step, uint64_t word)
{
    return record_word_step(module, step, word, 0, true, false);
}

INSTR_STUB uint64_t __instr_extend_group(struct instr_module *module, uint32_t step, uint64_t word,
                                         uint64_t progress)
{
    return record_word_step(module, step, word, progress, false, false);
}

INSTR_STUB uint64_t __instr_end_group(struct instr_module *module, uint32_t step, uint64_t word,
                                      uint64_t progress)
{
    return record_word_step(module, step, word, progress, false, true);
}

INSTR_STUB uint64_t __instr_record_step(struct instr_module *module, uint32_t step,
                                        const uint64_t *words, uint64_t progress, uint32_t shape)
{
    struct group_step group_step = {step, words, decode_step_shape(shape)};
    if (!should_skip_event() &&
        UNLIKELY(!try_step(module, group_step, is_first_step(step), &progress)))
        return record_failed_step(module, step, words, shape);
    return progress;
}

INSTR_STUB void __instr_leave_group(uint64_t progress)
{
    struct buffer *buffer = get_open_buffer();
    if (!UNLIKELY(!is_group_open(buffer, progress)))
        buffer_commit_group(buffer, progress);
}
