#include "rtclient/stubs/stubs.h"

#include "proto/skipped_groups.h"
#include "rtclient/core/entry_points.h"

#include <linux/sched.h>

/* Each slow path is a separate function, so that the fast path does not save every register. */
__attribute__((preserve_most, noinline, cold)) static void
call_record_slow_path(struct instr_module *module, uint32_t site, const void *frame,
                      const uint64_t *words, uint32_t count, bool is_event)
{
    __instr_record_slow_path(module, site, frame, words, count, is_event);
}

__attribute__((preserve_most, noinline, cold)) static void
call_word_slow_path(struct instr_module *module, uint32_t site, uint64_t word)
{
    __instr_record_slow_path(module, site, NULL, &word, 1, true);
}

INSTR_STUB void __instr_record_word(struct instr_module *module, uint32_t site, uint64_t word)
{
    if (!should_skip_event() &&
        !record_fast_path(module, site, (struct record){.events = 1, .words = &word, .count = 1}))
        call_word_slow_path(module, site, word);
}

INSTR_STUB void __instr_record(struct instr_module *module, uint32_t site, const void *frame,
                               const uint64_t *words, uint32_t count)
{
    struct record record = {
        .events = 1, .timed = frame, .frame = frame, .words = words, .count = count};
    if (!should_skip_event() && !record_fast_path(module, site, record))
        call_record_slow_path(module, site, frame, words, count, true);
}

__attribute__((noinline, cold)) INSTR_STUB void
__instr_finish_count(struct instr_module *module, uint32_t site, uint32_t has_counted)
{
    if (has_counted)
        __instr_poll_session();
    else if (__instr_thread.countdown < RESOLVER_COUNTDOWN / 2)
        __instr_count_slow_path(module, site);
}

ALWAYS_INLINE void count_event(struct instr_module *module, uint32_t site)
{
    /* First, because counters that are too few for `module` are withdrawn before it is numbered. */
    uint32_t first_site = __atomic_load_n(&module->first_site, __ATOMIC_ACQUIRE);
    const struct thread_context *context = __instr_thread.context;
    uint64_t *counters = UNLIKELY(!context) ? NULL : context->counters;
    bool can_count = counters && first_site;
    if (UNLIKELY(!can_count) || UNLIKELY(increment_counter(&counters[first_site + site])))
        __instr_finish_count(module, site, can_count);
}

INSTR_STUB void __instr_count(struct instr_module *module, uint32_t site)
{
    count_event(module, site);
}

__attribute__((preserve_most, noinline, cold)) static void
poll_and_count_call(struct instr_module *module, uint32_t site)
{
    if (__instr_poll_counting())
        __instr_count(module, site);
}

/* Unlike a count-only site, a counted call must notice a pause and a change of its mode. The pass
 * inlines this on x86-64. */
ALWAYS_INLINE void count_call(struct instr_module *module, uint32_t site)
{
    const struct thread_context *context = __instr_thread.context;
    uint64_t *counters = UNLIKELY(!context) ? NULL : context->counters;
    uint64_t *counter = counters ? &counters[module->first_site + site] : NULL;
    if (UNLIKELY(!counter) || UNLIKELY(!(*counter & COUNTED_CALL_POLL_MASK)))
        poll_and_count_call(module, site);
    else
        increment_counter(counter);
}

__attribute__((preserve_most, noinline, cold)) static void
call_short_slow_path(struct instr_module *module, uint32_t site, const void *frame)
{
    __instr_record_short_slow_path(module, site, frame);
}

/* Takes one probe from `*mode_word`, which was `value`, unless the runtime has changed it. */
ALWAYS_INLINE void count_probe(_Atomic uint64_t *mode_word, uint64_t value)
{
    uint64_t rest = value - MODE_WORD_PROBE;
    atomic_compare_exchange_strong_explicit(
        mode_word, &value, rest < MODE_WORD_PROBE ? rest | MODE_WORD_UNTIMED : rest,
        memory_order_relaxed, memory_order_relaxed);
}

/* A function of its own, because it saves twice as many registers as the other modes need. */
__attribute__((preserve_most, noinline)) static void
record_timed_call(struct instr_module *module, uint32_t site, const void *frame, uint64_t mode_word)
{
    if (UNLIKELY(mode_word))
        count_probe(&module->mode_words[site], mode_word);
    __builtin_assume(frame);
    if (!record_fast_path(module, site,
                          (struct record){.events = 1, .timed = true, .frame = frame}))
        call_record_slow_path(module, site, frame, NULL, 0, true);
}

INSTR_STUB void __instr_record_call(struct instr_module *module, uint32_t site, const void *frame)
{
    if (should_skip_event())
        return;
    const _Atomic uint64_t *word = &module->mode_words[site];
    uint64_t mode_word = atomic_load_explicit(word, memory_order_relaxed);
    if (mode_word & MODE_WORD_UNTIMED) {
        if (!buffer_append_short(get_open_buffer(), frame, word))
            call_short_slow_path(module, site, frame);
    } else if (mode_word == MODE_WORD_COUNTED) {
        count_call(module, site);
    } else if (mode_word != MODE_WORD_OMITTED) {
        record_timed_call(module, site, frame, mode_word);
    }
}

INSTR_STUB void __instr_resync(struct instr_module *module, uint32_t site, const void *frame)
{
    if (__instr_thread.countdown <= 0 &&
        (__instr_interruption_count ||
         !record_fast_path(module, site, (struct record){.timed = true, .frame = frame})))
        call_record_slow_path(module, site, frame, NULL, 0, false);
}

__asm__(INSTR_DECLARE_GLOBALS_SECTIONS);
__attribute__((section(INSTR_GLOBALS_BEGIN_SECTION))) static struct instr_global globals_begin;
__attribute__((section(INSTR_GLOBALS_END_SECTION))) static struct instr_global globals_end;

/* Only the first call in an executable or shared library finds entries left to copy. */
static void fill_address_slots(void)
{
    static struct instr_global *volatile next = &globals_begin;
    /* The linker puts the entries between the two objects.
     * NOLINTBEGIN(clang-analyzer-security.ArrayBound) */
    for (; (uintptr_t)next < (uintptr_t)&globals_end; next++)
        if (next->slot)
            *next->slot = next->address;
    /* NOLINTEND(clang-analyzer-security.ArrayBound) */
}

INSTR_STUB void __instr_load(struct instr_module *module)
{
    fill_address_slots();
    __instr_add_module(module);
}

INSTR_STUB void __instr_unload(struct instr_module *module)
{
    __instr_remove_module(module);
}

INSTR_STUB void __instr_prepare_clone(int flags)
{
    if ((flags & (CLONE_VM | CLONE_VFORK | CLONE_SETTLS)) == CLONE_VM)
        __instr_share_thread();
}

INSTR_STUB void __instr_report_signal_stack(void)
{
    __instr_record_signal_stack();
}

__attribute__((preserve_most, noinline, cold)) static void call_interrupt_countdown(void)
{
    __instr_interrupt_countdown();
}

INSTR_STUB void __instr_check_countdown(void)
{
    if (UNLIKELY(__instr_thread.countdown > 0) && __instr_thread.countdown <= LONG_SKIP_THRESHOLD)
        call_interrupt_countdown();
}

INSTR_STUB void __instr_announce_ending(uint32_t ending)
{
    __instr_set_image_ending(ending);
}
