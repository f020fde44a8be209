/* A restarted collector gets a thread's current buffer from its start, although the store has some
 * of its events. Those records append no op. They are replayed on a separate stack, which begins as
 * the buffer's stack trace. So the thread's next chunk has the right calls from where the last
 * stored one ends. */
#include "collectord/decode/stack_traces.h"

#include "collectord/decode/stack.h"
#include "collectord/decode/states.h"

struct caller_record {
    uint64_t offset;
    uint32_t site_number;
};

static GArray *new_frame_array(void)
{
    return g_array_new(FALSE, FALSE, sizeof(struct stack_frame));
}

void stack_traces_clear(struct stack_traces *traces)
{
    g_clear_pointer(&traces->callers, g_array_unref);
    g_clear_pointer(&traces->replayed_frames, g_array_unref);
}

void stack_traces_add_caller(struct thread_decoder *thread, uint32_t site_number, uint64_t offset)
{
    GArray **callers = &thread->stack_traces.callers;
    if (!*callers)
        *callers = g_array_new(FALSE, FALSE, sizeof(struct caller_record));
    /* The runtime abandons a stack trace if it gets no buffer for the rest. */
    if ((*callers)->len == 2 * STACK_TRACE_MAX_CALLS)
        g_array_remove_range(*callers, 0, STACK_TRACE_MAX_CALLS);
    struct caller_record caller = {offset, site_number};
    g_array_append_val(*callers, caller);
}

/* Returns the last `count` of `callers` as struct stack_frame, outermost first. The caller frees
 * the array. */
static GArray *resolve_callers(const struct thread_decoder *thread, const GArray *callers,
                               size_t count)
{
    GArray *frames = new_frame_array();
    for (size_t i = 1; i <= count; i++) {
        struct caller_record caller =
            g_array_index(callers, struct caller_record, callers->len - i);
        const struct loaded_module *module =
            module_map_find(thread->process->settings.modules, caller.site_number);
        if (!module)
            continue;
        const struct site *site = &module->table->sites[caller.site_number - module->first_site];
        struct stack_frame frame = {.offset = caller.offset, .function = site->function};
        if (site->role == INSTR__ROLE__ROLE_ENTER)
            g_array_append_val(frames, frame);
    }
    return frames;
}

void stack_traces_finish(struct thread_decoder *thread, uint64_t word, uint64_t time_ns,
                         bool is_repeated)
{
    struct stack_traces *traces = &thread->stack_traces;
    g_autoptr(GArray) callers = g_steal_pointer(&traces->callers);
    size_t count = word % STACK_TRACE_IS_REQUIRED;
    bool is_useful = is_repeated || word & STACK_TRACE_IS_REQUIRED || !thread->is_stack_complete;
    if (!is_useful || count > (callers ? callers->len : 0))
        return;
    g_autoptr(GArray) frames = resolve_callers(thread, callers, count);
    if (is_repeated) {
        g_clear_pointer(&traces->replayed_frames, g_array_unref);
        traces->replayed_frames = g_steal_pointer(&frames);
    } else {
        thread->is_stack_complete = stack_add_missing_calls(thread, frames, time_ns);
    }
}

static void pop_replayed_frames(GArray *frames, uint64_t max_offset)
{
    while (frames->len &&
           g_array_index(frames, struct stack_frame, frames->len - 1).offset <= max_offset)
        g_array_set_size(frames, frames->len - 1);
}

void stack_traces_replay(struct thread_decoder *thread, const struct site *site, uint64_t offset)
{
    GArray **frames = &thread->stack_traces.replayed_frames;
    if (site->role == INSTR__ROLE__ROLE_PLAIN)
        return;
    if (!*frames)
        *frames = new_frame_array();
    states_note_site(thread, site);
    pop_replayed_frames(*frames, site->role == INSTR__ROLE__ROLE_SWITCH ? UINT64_MAX : offset);
    struct stack_frame frame = {.offset = offset, .function = site->function};
    if ((site->role == INSTR__ROLE__ROLE_ENTER || site->role == INSTR__ROLE__ROLE_RESYNC) &&
        (*frames)->len < CHUNK_MAX_DEPTH)
        g_array_append_val(*frames, frame);
}

void stack_traces_end_replay(struct thread_decoder *thread)
{
    g_autoptr(GArray) frames = g_steal_pointer(&thread->stack_traces.replayed_frames);
    if (frames)
        stack_add_missing_calls(thread, frames, 0);
}
