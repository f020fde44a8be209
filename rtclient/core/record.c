#include "rtclient/core/record.h"

#include "proto/skipped_groups.h"
#include "rtclient/base/clock.h"
#include "rtclient/base/settings.h"
#include "rtclient/base/system_call.h"
#include "rtclient/core/buffer_control.h"
#include "rtclient/core/buffer_pool.h"
#include "rtclient/core/entry_points.h"
#include "rtclient/core/modules.h"
#include "rtclient/core/process.h"
#include "rtclient/core/rate_limiter.h"
#include "rtclient/core/sampling.h"
#include "rtclient/core/session.h"
#include "rtclient/core/site_modes.h"
#include "rtclient/core/stack_trace.h"
#include "rtclient/core/thread_context.h"
#include "rtclient/transport/connection.h"
#include "rtclient/transport/mapping.h"

/* A thread uses the two countdown strides only while it exceeds its rate limiter. */
enum {
    DETACHED_STRIDE = 2048, /* countdown steps between checks for a collector */
    DROPPING_STRIDE = 256,  /* events between checks for a free buffer */
    PAUSED_STRIDE = 256,    /* countdown steps between checks of the pause flag */
};
static_assert((int)DETACHED_STRIDE <= LONG_SKIP_THRESHOLD, "each lost event must count down");

/* A tick base that is out of range of every tick count. */
#define NO_TICKS (UINT64_C(1) << 63)

static bool append_control_record(struct buffer *buffer, enum control_tag tag, uint64_t word,
                                  _Atomic uint64_t *base, uint64_t new_base)
{
    return buffer_append(
        buffer, (struct record){
                    .tag = tag, .words = &word, .count = 1, .base = base, .new_base = new_base});
}

struct clock_sample {
    uint64_t ns, ticks;
};

static struct clock_sample read_clock_sample(void)
{
    struct clock_sample now = {.ticks = NO_TICKS};
    now.ns = get_settings()->use_ticks ? read_clock_and_ticks(read_monotonic_ns, &now.ticks)
                                       : read_monotonic_ns();
    return now;
}

static bool append_clock(struct buffer *buffer, enum control_tag tag, struct clock_sample now)
{
    return append_control_record(buffer, tag, now.ns, &buffer->tick_base, now.ticks);
}

/* The base varies with the generation, so that a resumed writer's swap of the old bias fails. */
static bool append_stack_base(struct buffer *buffer, const void *frame)
{
    uint8_t generation = read_cursor(buffer) >> CURSOR_OFFSET_BITS;
    uintptr_t base = ((uintptr_t)frame & ~(uintptr_t)2047) + (uintptr_t)generation * 8;
    return append_control_record(buffer, TAG_STACK, base, &buffer->frame_bias,
                                 encode_frame_bias(base));
}

/* Appends `record`, preceded by any base records that it needs. Unless `is_locked`, fails at a new
 * tick base if a poll is due, so that is checked once per tick window. */
static bool append_with_bases(struct buffer *buffer, struct record record, bool is_locked)
{
    if (record.frame && !encode_frame(buffer, record.frame, MODE_WORD_UNTIMED, &(int32_t){}) &&
        !append_stack_base(buffer, record.frame))
        return false;
    if (record.timed && record.ticks - buffer->tick_base >= RECORD_TICK_WINDOW) {
        struct clock_sample now = read_clock_sample();
        if ((!is_locked && now.ns >= connection_get_next_poll_ns()) ||
            !append_clock(buffer, TAG_REBASE, now))
            return false;
        record.ticks = now.ticks;
    }
    return buffer_append(buffer, record);
}

/* Returns the bytes that the fast path may append before the next checkpoint. They shrink when
 * untimed events are slow, and vary, so that checkpoints cannot synchronize with a loop. */
static uint32_t choose_stride(struct clock_throttle *throttle, uint64_t ticks)
{
    enum { MIN_GROWTH = 16, MAX_STRIDE = 4096, SHRINK_FACTOR = 16, CALL_INTERVAL_FACTOR = 8 };
    /* Position samples locate the time among calls, so those need fewer checkpoints. */
    uint64_t interval =
        get_long_interval_ticks() * (throttle->has_accesses ? 1 : CALL_INTERVAL_FACTOR);
    uint32_t stride = throttle->has_untimed && ticks - throttle->last_check_ticks > interval
                          ? throttle->stride / SHRINK_FACTOR
                          : 2 * throttle->stride + MIN_GROWTH;
    /* Accesses take more bytes than calls in the same time. */
    uint32_t max_stride = throttle->has_accesses ? 2 * MAX_STRIDE : MAX_STRIDE;
    throttle->stride = stride = stride < max_stride ? stride : max_stride;
    throttle->last_check_ticks = ticks;
    uint64_t random = (uint32_t)(ticks * UINT32_C(0x9e3779b9));
    return stride - (random * (stride / 2) >> 32);
}

/* Appends `record`, after a checkpoint if it is an untimed event. So that the fast path needs no
 * clock check, the buffer's limit is set only one stride ahead, and the event that reaches the
 * limit comes here. */
static bool append_with_clock(struct thread_context *context, struct buffer *buffer,
                              struct record record, bool is_locked)
{
    record.ticks = read_ticks();
    bool is_untimed = record.events && !record.timed;
    context->clock_throttle.has_untimed |= is_untimed || record.reserved_size;
    context->clock_throttle.has_accesses |=
        (is_untimed && !record.mode_word) || record.reserved_size;
    buffer_remove_limit(buffer);
    struct record checkpoint = {.tag = TAG_CHECKPOINT, .timed = true, .ticks = record.ticks};
    if ((is_untimed && !append_with_bases(buffer, checkpoint, is_locked)) ||
        !append_with_bases(buffer, record, is_locked))
        return false;
    if (is_untimed || record.timed)
        __instr_thread.timed_ticks = record.ticks;
    buffer_set_limit(buffer,
                     record.reserved_size + choose_stride(&context->clock_throttle, record.ticks));
    return true;
}

/* Whether `record` must follow a state reading. An interval that ends at a checkpoint is often long
 * only because it holds many events. */
static bool needs_reading(struct record record)
{
    return record.timed && record.tag != TAG_CHECKPOINT ? is_probe_due(read_ticks())
                                                        : has_probe_period_passed(read_ticks());
}

static bool append_reading(struct buffer *buffer, const struct state_reading *reading)
{
    uint64_t words[STATE_READING_WORDS];
    __builtin_memcpy(words, reading, sizeof words);
    buffer_remove_limit(buffer);
    return buffer_append(
        buffer, (struct record){.tag = TAG_STATES, .words = words, .count = STATE_READING_WORDS});
}

/* As append_with_clock, after a state reading if one is due. A second follows if the thread was
 * preempted during the first. */
static bool append_with_readings(struct thread_context *context, struct buffer *buffer,
                                 struct record record, bool is_locked)
{
    enum { MAX_READINGS = 3 };
    for (int i = 0; i < MAX_READINGS && needs_reading(record); i++) {
        uint64_t ticks = read_ticks();
        struct state_reading reading = read_thread_state(&context->run_delay);
        if (!append_reading(buffer, &reading))
            return false;
        __instr_thread.timed_ticks = __instr_thread.probe_ticks = ticks;
    }
    return append_with_clock(context, buffer, record, is_locked);
}

/* Appends `record`, after a record of the time that the thread has spent in the runtime. */
static bool append_with_tracer_time(struct thread_context *context, struct buffer *buffer,
                                    struct record record)
{
    if (context->pending_reading.time_ns && !append_reading(buffer, &context->pending_reading))
        return false;
    context->pending_reading.time_ns = 0;
    uint64_t start_ns = context->tracer_start_ns;
    if (start_ns) {
        context->clock_throttle.last_check_ticks = read_ticks();
        struct record tracer = {.tag = TAG_TRACER, .timed = true, .words = &start_ns, .count = 1};
        if (!append_with_clock(context, buffer, tracer, true))
            return false;
        context->tracer_start_ns = read_monotonic_ns(); /* in case `record` does not fit */
    }
    struct stack_trace_state *trace = &context->stack_trace;
    struct record end = {
        .tag = TAG_STACK_TRACE, .timed = true, .words = &trace->final_word, .count = 1};
    if (trace->has_final_word && !append_with_clock(context, buffer, end, true))
        return false;
    trace->has_final_word = false;
    if (!append_with_readings(context, buffer, record, true))
        return false;
    context->tracer_start_ns = 0;
    return true;
}

/* Repeats the TAG_PAUSE that ended the previous buffer, because the collector that received that
 * buffer may be killed before it stores the gap. */
static bool repeat_pause(struct thread_context *context, struct buffer *buffer)
{
    uint64_t pause_ns = context->pause_ns;
    context->pause_ns = 0;
    return !pause_ns ||
           (append_clock(buffer, TAG_REBASE, read_clock_sample()) &&
            buffer_append(buffer,
                          (struct record){.tag = TAG_PAUSE, .words = &pause_ns, .count = 1}));
}

/* Seals the thread's buffer, if it has one, and opens another for `next_record`. */
static bool switch_buffer(struct thread_context *context, struct record next_record)
{
    struct buffer *buffer = open_next_buffer(context);
    bool is_timed_next = next_record.timed || next_record.events || context->tracer_start_ns;
    return buffer && repeat_pause(context, buffer) &&
           append_clock(buffer, is_timed_next ? TAG_REBASE : TAG_CLOCK, read_clock_sample());
}

static bool append_to_stack_trace(struct thread_context *context, struct record record)
{
    uint64_t site = record.ticks;
    for (int attempt = 0; attempt < 2 && (!attempt || switch_buffer(context, record)); attempt++) {
        buffer_remove_limit(context->buffer);
        record.ticks = context->buffer->tick_base + site;
        if (append_with_bases(context->buffer, record, true))
            return true;
    }
    return false;
}

/* Appends `record`, after a stack trace if one is due. That can fill the second buffer too. */
static bool append_or_switch_buffer(struct thread_context *context, struct record record)
{
    for (int attempt = 0; attempt < 3; attempt++) {
        if (attempt || !context->buffer) {
            bool was_interrupted =
                !context->buffer && (context->sequence || context->mode != THREAD_IDLE);
            if (!switch_buffer(context, record))
                return false;
            stack_trace_begin_buffer(context, was_interrupted);
        }
        if (!stack_trace_append_callers(context, record, append_to_stack_trace))
            return false;
        if (append_with_tracer_time(context, context->buffer, record))
            return true;
    }
    return false;
}

/* Returns true if the thread may skip events by its countdown, which requires that the runtime can
 * read the countdown later. */
static bool can_count_down(const struct thread_context *context)
{
    return context->thread && !context->is_shared && !process_is_exiting();
}

static int32_t arm_countdown(const struct thread_context *context, int32_t steps)
{
    if (!can_count_down(context) || !context->rate_limiter.is_exceeded)
        return 0;
    __instr_thread.countdown = steps;
    return steps;
}

static void pause_thread(struct thread_context *context)
{
    uint64_t now = read_monotonic_ns();
    /* A countdown can outlast the pause, so the thread needs a gap that ends at its next record. */
    if (context->buffer || (context->rate_limiter.is_exceeded && !context->has_recorded_pause)) {
        context->has_recorded_pause = append_or_switch_buffer(
            context, (struct record){.tag = TAG_PAUSE, .words = &now, .count = 1});
        context->pause_ns = now;
    }
    seal_buffer(context);
    context->mode = THREAD_PAUSED;
    context->counters = NULL; /* so that a counted call takes the slow path */
    arm_countdown(context, PAUSED_STRIDE);
}

static void drop_events(struct thread_context *context, uint32_t events)
{
    seal_buffer(context);
    context->slot->events += events;
    context->has_recorded_pause = false;
    context->mode = connection_is_open() ? THREAD_DROPPING : THREAD_DETACHED;
    if (context->mode == THREAD_DETACHED)
        context->initial_countdown = arm_countdown(context, DETACHED_STRIDE);
}

static void begin_skip_after_burst(struct thread_context *context)
{
    uint64_t weight = get_settings()->sample_weight;
    if (sampling_is_burst_complete(&context->sampling) &&
        append_or_switch_buffer(context,
                                (struct record){.tag = TAG_SKIP, .words = &weight, .count = 1})) {
        sampling_begin_skip(&context->sampling);
        stack_trace_require(context);
    }
    /* Sends the first event after the skip to the slow path. */
    if (context->buffer && stack_trace_is_due(context)) {
        buffer_remove_limit(context->buffer);
        buffer_set_limit(context->buffer, 0);
    }
}

/* Appends `record`, or counts its events as lost. */
static void record_in_context(struct thread_context *context, struct record record)
{
    if (append_or_switch_buffer(context, record))
        begin_skip_after_burst(context);
    else
        drop_events(context, record.events);
}

/* `start_ns` is when the thread entered the runtime, and `reading` one from before that, unless its
 * time is 0. */
static void record_with_lock(struct instr_module *module, struct record record, uint64_t start_ns,
                             const struct state_reading *reading)
{
    if (start_ns >= connection_get_next_poll_ns()) {
        session_poll(false);
        reclaim_contexts();
    }
    if (get_settings()->awaits_modes && module && module->first_site && session_poll(false))
        site_modes_await_first();
    site_modes_apply();
    if (record.mode_word && !(*record.mode_word & MODE_WORD_UNTIMED)) {
        record.mode_word = NULL;
        record.timed = true;
    }
    struct thread_context *context = get_current_context();
    if (!context) {
        session_count_lost_events(record.events);
        return;
    }
    context->pending_reading = *reading;
    if (!context->buffer)
        __instr_thread.probe_ticks = 0; /* the collector needs a first reading */
    if (mapping_is_paused()) {
        pause_thread(context);
    } else if (module && !module_register(module)) {
        drop_events(context, record.events);
    } else if (!is_site_disabled(record.tag += module ? module->first_site : 0)) {
        context->tracer_start_ns = context->buffer ? start_ns : 0;
        record_in_context(context, record);
        context->tracer_start_ns = 0;
    }
    context->pending_reading.time_ns = 0;
}

/* Adds to the thread's events without the lock, when a signal handler's fork may wipe `context`. */
static void add_lost_events(const struct thread_context *context, uint32_t events)
{
    struct slot *slot = __atomic_load_n(&context->slot, __ATOMIC_RELAXED);
    if (slot)
        slot->events += events;
}

/* Accounts for an expired countdown, and restarts it without the lock. If a signal handler races
 * with this function, one compare-and-swap fails, and that caller takes the lock. */
static bool renew_countdown(struct thread_context *context, uint32_t events)
{
    if (context->initial_countdown != DETACHED_STRIDE ||
        !rate_limiter_add_events(&context->rate_limiter, DETACHED_STRIDE))
        return false;
    int64_t remaining = __atomic_load_n(&__instr_thread.countdown, __ATOMIC_RELAXED);
    if (remaining >= 0 ||
        !__atomic_compare_exchange_n(&__instr_thread.countdown, &remaining, DETACHED_STRIDE, false,
                                     __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        return false;
    add_lost_events(context, DETACHED_STRIDE + events);
    return true;
}

static bool skip_while_detached(struct thread_context *context, uint32_t events)
{
    if (!can_count_down(context) || connection_is_open() || mapping_is_paused() ||
        session_is_poll_due())
        return false;
    if (context->initial_countdown)
        return renew_countdown(context, events);
    if (rate_limiter_add_events(&context->rate_limiter, events))
        return false;
    add_lost_events(context, events);
    return true;
}

static bool skip_while_paused(struct thread_context *context)
{
    bool was_exceeded = context->rate_limiter.is_exceeded;
    bool is_exceeded =
        rate_limiter_add_events(&context->rate_limiter, was_exceeded ? PAUSED_STRIDE : 1);
    if (!mapping_is_paused() || (is_exceeded && !was_exceeded && !context->has_recorded_pause))
        return false;
    /* A paused process still polls for a restarted collector, or it could never be resumed. */
    if ((!is_exceeded || ++context->skip_count % (DETACHED_STRIDE / PAUSED_STRIDE) == 0) &&
        session_is_poll_due())
        return false;
    arm_countdown(context, PAUSED_STRIDE);
    return true;
}

/* Returns false if skipping `events` requires the lock. */
static bool skip_without_lock(struct thread_context *context, uint32_t events)
{
    switch (context->mode) {
    case THREAD_PAUSED:
        return skip_while_paused(context);
    case THREAD_DROPPING:
        if (context->is_shared || ++context->skip_count % DROPPING_STRIDE == 0 ||
            session_is_poll_due())
            return false;
        add_lost_events(context, events);
        return true;
    case THREAD_DETACHED:
        return !events || skip_while_detached(context, events);
    default:
        return false;
    }
}

/* If `module` is not null, `record.tag` is a site index within it. */
static void record_slow_path(struct instr_module *module, struct record record)
{
    struct thread_context *context = __instr_thread.context;
    struct buffer *buffer = get_open_buffer();
    if (context && buffer == &closed_buffer && skip_without_lock(context, record.events))
        return;
    if (context && record.frame && !record.events)
        stack_trace_check_resync(context, record.frame);
    if (context && buffer != &closed_buffer && (!module || module->first_site) &&
        !mapping_is_paused() && !site_modes_have_changed() && !stack_trace_is_due(context)) {
        struct record numbered = record;
        numbered.tag += module ? module->first_site : 0;
        if (append_with_readings(context, buffer, numbered, false))
            return;
    }
    /* Separates the program's time off the CPU from the runtime's. */
    struct state_reading reading = {};
    if (context && context->buffer && is_probe_due(read_ticks()))
        reading = read_thread_state(&context->run_delay);
    uint64_t start_ns = reading.time_ns ? reading.time_ns : read_monotonic_ns();
    struct lock_guard guard;
    if (!runtime_lock(&guard))
        return;
    record_with_lock(module, record, start_ns, &reading);
    runtime_unlock(&guard);
}

REALIGN_STACK void __instr_record_slow_path(struct instr_module *module, uint32_t site,
                                            const void *frame, const uint64_t *words,
                                            uint32_t count, bool is_event)
{
    record_slow_path(module, (struct record){.tag = site,
                                             .timed = frame,
                                             .events = is_event,
                                             .frame = frame,
                                             .words = words,
                                             .count = count});
}

REALIGN_STACK void __instr_record_short_slow_path(struct instr_module *module, uint32_t site,
                                                  const void *frame)
{
    record_slow_path(module, (struct record){.tag = site,
                                             .events = 1,
                                             .frame = frame,
                                             .mode_word = &module->mode_words[site]});
}

REALIGN_STACK void __instr_reserve_group(void)
{
    record_slow_path(
        NULL,
        (struct record){.tag = TAG_CHECKPOINT, .timed = true, .reserved_size = GROUP_MAX_SIZE});
}

void record_control(enum control_tag tag, uint64_t word)
{
    record_slow_path(NULL, (struct record){.tag = tag, .words = &word, .count = 1});
}

void record_final_states(void)
{
    if (__instr_thread.context && get_open_buffer() != &closed_buffer)
        record_slow_path(NULL, (struct record){.tag = TAG_CHECKPOINT, .timed = true});
}

REALIGN_STACK bool __instr_poll_counting(void)
{
    const struct thread_context *context = __instr_thread.context;
    /* A thread pauses and resumes when it appends a record. A forked child may have no header. */
    if (context && context->slot && (context->mode == THREAD_PAUSED || mapping_is_paused())) {
        record_slow_path(NULL, (struct record){.tag = TAG_CHECKPOINT, .timed = true});
        return !mapping_is_paused();
    }
    if (context && context->slot)
        __instr_poll_session();
    return true;
}

REALIGN_STACK void __instr_interrupt_countdown(void)
{
    const struct thread_context *context = __instr_thread.context;
    struct lock_guard guard;
    if (!context || !context->slot || context->sampling.is_skipping)
        return;
    bool can_record = context->mode == THREAD_PAUSED ? !mapping_is_paused() : connection_is_open();
    if ((can_record || session_is_poll_due()) && runtime_lock(&guard)) {
        get_current_context();
        session_poll(false);
        runtime_unlock(&guard);
    }
}

void __instr_record_signal_stack(void)
{
    record_control(TAG_SIGNAL_STACK, read_signal_stack());
}

void __instr_share_thread(void)
{
    struct lock_guard guard;
    if (!runtime_lock(&guard))
        return;
    struct thread_context *context = get_current_context();
    if (context) {
        context->is_shared = true;
        context->counters = NULL;
    }
    runtime_unlock(&guard);
}

void recording_set_paused(bool paused)
{
    struct lock_guard guard;
    if (!runtime_lock(&guard))
        return;
    session_poll(false); /* first, because a new collector may pause the process */
    mapping_set_paused(paused);
    struct thread_context *context = get_current_context();
    if (context && paused)
        pause_thread(context);
    runtime_unlock(&guard);
}
