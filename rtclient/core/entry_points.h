/* What libinstr exports to the stubs and the wrappers, and the fast path that they inline. All of
 * it is called without the runtime lock. */
#ifndef INSTR_RTCLIENT_CORE_ENTRY_POINTS_H
#define INSTR_RTCLIENT_CORE_ENTRY_POINTS_H

#include "rtclient/core/buffer_fast_path.h"
#include "rtclient/core/state_probe.h"

/* The slow paths of the stubs (stubs/stubs.h). `is_event` is false for a record that only updates
 * the call stack. */
EXPORT void __instr_record_slow_path(struct instr_module *module, uint32_t site, const void *frame,
                                     const uint64_t *words, uint32_t count, bool is_event);
EXPORT void __instr_record_short_slow_path(struct instr_module *module, uint32_t site,
                                           const void *frame);
/* Appends a checkpoint, after which an event group fits before the limit. */
EXPORT void __instr_reserve_group(void);
EXPORT void __instr_count_slow_path(struct instr_module *module, uint32_t site);

/* Calls session_poll if a poll is due, and applies new site modes. */
EXPORT void __instr_poll_session(void);
/* Polls for a thread whose calls are counted. Returns false if recording is paused. */
EXPORT bool __instr_poll_counting(void);
/* Ends the thread's countdown if it could record again, or if a poll is due. */
EXPORT void __instr_interrupt_countdown(void);
EXPORT void __instr_add_module(struct instr_module *module);
EXPORT void __instr_remove_module(struct instr_module *module);
/* Declares that a CLONE_VM child is about to share the calling thread's context. */
EXPORT void __instr_share_thread(void);
EXPORT void __instr_record_signal_stack(void);
EXPORT void __instr_set_image_ending(enum image_ending ending);

/* Counts the interruptions of recording. After one, resync records must take the slow path. */
extern EXPORT _Atomic uint32_t __instr_interruption_count;

/* Appends `record` for `site`, unless that is disabled. Returns false if the caller must take the
 * slow path. */
ALWAYS_INLINE bool record_fast_path(const struct instr_module *module, uint32_t site,
                                    struct record record)
{
    uint32_t first_site = __atomic_load_n(&module->first_site, __ATOMIC_ACQUIRE);
    if (UNLIKELY(!first_site))
        return false;
    record.tag = first_site + site;
    if (UNLIKELY(is_site_disabled(record.tag)))
        return true;
    if (!record.timed)
        return buffer_append(get_open_buffer(), record);
    record.ticks = read_ticks();
    if (UNLIKELY(is_probe_due(record.ticks)) || UNLIKELY(!buffer_append(get_open_buffer(), record)))
        return false;
    __instr_thread.timed_ticks = record.ticks;
    return true;
}

/* Records a timed event with `count` words, for a hand-written site that has passed
 * should_record_event. Unlike __instr_record, it has the standard calling convention. */
[[maybe_unused]] __attribute__((noinline)) static void
record_timed_event(struct instr_module *module, uint32_t site, const void *frame,
                   const uint64_t *words, uint32_t count)
{
    struct record record = {
        .events = 1, .timed = true, .frame = frame, .words = words, .count = count};
    if (!should_skip_event() && UNLIKELY(!record_fast_path(module, site, record)))
        __instr_record_slow_path(module, site, frame, words, count, true);
}

#endif
