/* Every record with a role names its frame, and calls with lower offsets than a running one cannot
 * be running. They were left by an exception or a jump, or they wait on another stack. Those that
 * may be waiting are saved as suspended frames, by frame address, so that whichever thread next
 * runs in one of them can push it and its callers again. */
#include "collectord/decode/stack.h"

#include "collectord/decode/output.h"
#include "collectord/decode/short_records.h"
#include "collectord/decode/states.h"

enum {
    INITIAL_FRAMES = 32,
    EXTRA_FRAMES = 2, /* the root, and one after `last` that decode_short_records may write */
    MAX_FRAMES_PER_PROCESS = 4 << 20,
    MAX_SUSPENDED_FRAMES = 1 << 18,
    MAX_FORK_STACKS = 256,
    /* Frames further apart than this are taken to be on different stacks. */
    MAX_FRAME_DISTANCE = 256 << 10,
};

struct suspended_frame {
    uint64_t function; /* 0 stands for an untraced function that switched stacks */
    uint64_t start_ns, start_error_ns;
    uint64_t caller_address;     /* or 0 */
    struct call_history history; /* up to its suspension */
};

struct resumed_call {
    struct stack_frame frame;
    struct call_history history;
};

struct fork_stack {
    uint64_t token;
    size_t count;
    bool is_complete;
    struct stack_frame frames[]; /* `offset` holds the frame address */
};

static uint64_t get_frame_address(const struct thread_decoder *thread, uint64_t offset)
{
    return offset + thread->stack_top;
}

static uint64_t get_frame_offset(const struct thread_decoder *thread, uint64_t address)
{
    return address - thread->stack_top;
}

void stack_init(struct thread_decoder *thread)
{
    thread->top = thread->root = g_new(struct stack_frame, INITIAL_FRAMES + EXTRA_FRAMES);
    thread->last = thread->root + INITIAL_FRAMES;
    *thread->root = (struct stack_frame){.offset = UINT64_MAX, .key = ROOT_KEY};
}

void stack_free(struct thread_decoder *thread)
{
    thread->process->frame_capacity -= thread->last - thread->root - INITIAL_FRAMES;
    g_free(thread->root);
}

static bool is_counted(const struct thread_decoder *thread, uint64_t function)
{
    GHashTable *counted_functions = thread->process->settings.counted_functions;
    return counted_functions && g_hash_table_contains(counted_functions, (void *)function);
}

static bool is_disabled(const struct thread_decoder *thread, const struct stack_frame *frame)
{
    return g_hash_table_contains(thread->process->settings.disabled_functions,
                                 (void *)frame->function) ||
           is_counted(thread, frame->function);
}

void stack_set_signal_stack(struct thread_decoder *thread, uint64_t address, uint64_t size)
{
    thread->signal_stack.offset = get_frame_offset(thread, address);
    thread->signal_stack.size = size;
}

static bool is_on_signal_stack(const struct thread_decoder *thread, uint64_t offset)
{
    return offset - thread->signal_stack.offset < thread->signal_stack.size;
}

static void restore_interrupted_offset(struct thread_decoder *thread)
{
    if (thread->signal_stack.interrupted_depth)
        thread->root[thread->signal_stack.interrupted_depth].offset =
            thread->signal_stack.saved_offset;
    thread->signal_stack.interrupted_depth = 0;
}

static void pop_frame(struct thread_decoder *thread, enum op_kind pop_kind, uint64_t time_ns)
{
    if (thread->top == thread->root + thread->signal_stack.interrupted_depth)
        restore_interrupted_offset(thread);
    if (op_is_call_end(pop_kind) &&
        is_disabled(thread, thread->top)) /* its exit was not recorded */
        pop_kind = OP_TRUNCATED;
    output_append_op(thread, pop_kind, time_ns);
    thread->top--;
}

void stack_pop_all(struct thread_decoder *thread, enum op_kind pop_kind, uint64_t time_ns)
{
    while (thread->top != thread->root)
        pop_frame(thread, pop_kind, time_ns);
}

void stack_reset(struct thread_decoder *thread, uint64_t time_ns)
{
    stack_pop_all(thread, OP_TRUNCATED, time_ns);
    thread->is_stack_complete = false;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&thread->process->mutex);
    g_hash_table_remove_all(thread->process->suspended_frames);
}

static bool reserve_frame(struct thread_decoder *thread, uint64_t time_ns)
{
    size_t depth = get_stack_depth(thread);
    if (thread->top != thread->last)
        return true;
    /* Call counts stay exact, and the exit records find the frames again. */
    if (depth == CHUNK_MAX_DEPTH) {
        stack_pop_all(thread, OP_TRUNCATED, time_ns);
        return true;
    }
    if (thread->process->frame_capacity + depth > MAX_FRAMES_PER_PROCESS)
        return false;
    thread->process->frame_capacity += depth;
    thread->root = g_renew(struct stack_frame, thread->root, 2 * depth + EXTRA_FRAMES);
    thread->top = thread->root + depth;
    thread->last = thread->root + 2 * depth;
    return true;
}

/* The error bound of the start time of `frame`, a call that is suspended at `time_ns`. */
static uint64_t get_start_error(const struct stack_frame *frame, uint64_t time_ns)
{
    bool is_bounded_by_suspension = frame->start_error_ns == TIME_ERROR_UNKNOWN && time_ns;
    return is_bounded_by_suspension ? MAX(time_ns, frame->start_ns + 1) - frame->start_ns
                                    : frame->start_error_ns;
}

/* The history of `frame`, a call that is suspended at `time_ns`. */
static struct call_history get_call_history(struct thread_decoder *thread,
                                            const struct stack_frame *frame, uint64_t time_ns)
{
    const struct chunk_builder *builder = output_get_builder(thread);
    struct window span = {frame->start_ns, MAX(time_ns, builder->writer.now_ns)};
    return (struct call_history){span.to_ns,
                                 call_histories_get_states(thread->call_histories, builder->chunk,
                                                           frame - thread->root, span)};
}

/* Fills `words` for the OP_RESUME of `call` at `time_ns`, and returns their number. The time since
 * the call was suspended counts as blocked. */
static size_t resume_call(struct thread_decoder *thread, struct resumed_call call, uint64_t time_ns,
                          uint64_t *words)
{
    call.history.states.blocked_ns += time_ns - MIN(call.history.until_ns, time_ns);
    call.history.until_ns = time_ns;
    call_histories_set(thread->call_histories, get_stack_depth(thread) + 1, call.history);
    words[0] = call.frame.start_ns;
    words[1] = call.frame.start_error_ns;
    size_t state_word_count =
        thread_states_encode(&call.history.states, words + RESUME_STATES_WORD);
    return state_word_count ? RESUME_STATES_WORD + state_word_count : 1 + !!words[1];
}

static bool push_frame(struct thread_decoder *thread, struct resumed_call call, uint64_t time_ns)
{
    if (!reserve_frame(thread, time_ns))
        return false;
    struct chunk_builder *builder = output_get_builder(thread);
    uint64_t words[MAX_RESUME_WORDS], now_ns = MAX(time_ns, builder->writer.now_ns);
    call.frame.start_ns = MIN(call.frame.start_ns, now_ns);
    struct op_identity op = {.function = call.frame.function,
                             .kind = call.frame.start_ns ? OP_RESUME : OP_INFERRED_ENTRY,
                             .timed = output_is_timed(thread, time_ns),
                             .words = call.frame.start_ns ? resume_call(thread, call, now_ns, words)
                                                          : 0};
    chunk_builder_append(builder, &op, time_ns, words);
    *++thread->top = call.frame;
    return true;
}

/* The call of `frame`, as it resumes after a suspension at `time_ns`. */
static struct resumed_call get_resumed_call(struct thread_decoder *thread,
                                            const struct stack_frame *frame, uint64_t time_ns)
{
    return (struct resumed_call){
        {frame->offset, frame->function, frame->start_ns, get_start_error(frame, time_ns), 0},
        get_call_history(thread, frame, time_ns)};
}

void thread_decoder_pop_disabled(struct thread_decoder *thread, uint64_t time_ns)
{
    const struct stack_frame *frame = thread->root + 1, *end = thread->top + 1;
    while (frame < end && !is_disabled(thread, frame))
        frame++;
    if (frame < end)
        states_estimate_until(thread, time_ns);
    while (thread->top >= frame)
        pop_frame(thread, is_disabled(thread, thread->top) ? OP_TRUNCATED : OP_SUSPEND, time_ns);
    /* The popped frames are still in the array, and each is pushed at a lower index. */
    for (; frame < end; frame++)
        if (!is_disabled(thread, frame))
            push_frame(thread, get_resumed_call(thread, frame, time_ns), time_ns);
}

static void save_suspended_frame(struct thread_decoder *thread, uint64_t offset,
                                 struct suspended_frame suspended)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&thread->process->mutex);
    GHashTable *frames = thread->process->suspended_frames;
    if (g_hash_table_size(frames) == MAX_SUSPENDED_FRAMES)
        g_hash_table_remove_all(frames);
    g_hash_table_insert(frames, (void *)get_frame_address(thread, offset),
                        g_memdup2(&suspended, sizeof suspended));
}

/* Pops calls until the depth is `kept_depth`, and saves them if they `may_return`. With OP_SUSPEND
 * they keep their start time, so that they have a latency when they end. */
static void pop_to_depth(struct thread_decoder *thread, size_t kept_depth, enum op_kind pop_kind,
                         bool may_return, uint64_t time_ns)
{
    for (size_t count = 1, depth; (depth = get_stack_depth(thread)) > kept_depth; count++) {
        const struct stack_frame *top = thread->top;
        bool ends_chain = depth == kept_depth + 1 || count == MAX_CARRIED_FRAMES;
        if (may_return && count <= MAX_CARRIED_FRAMES)
            save_suspended_frame(
                thread, top->offset,
                (struct suspended_frame){top->function, pop_kind == OP_SUSPEND ? top->start_ns : 0,
                                         pop_kind == OP_SUSPEND ? get_start_error(top, time_ns) : 0,
                                         ends_chain ? 0 : get_frame_address(thread, top[-1].offset),
                                         get_call_history(thread, top, time_ns)});
        pop_frame(thread, pop_kind, time_ns);
    }
}

/* Pops the calls with offsets below `bound`, about which the thread is now known to run.
 * `has_jumped` is whether a resync record says that control came there by a jump. */
static void pop_below_offset(struct thread_decoder *thread, uint64_t bound, bool has_jumped,
                             uint64_t time_ns)
{
    if (thread->signal_stack.interrupted_depth && !is_on_signal_stack(thread, bound)) {
        while (thread->top > thread->root + thread->signal_stack.interrupted_depth &&
               is_on_signal_stack(thread, thread->top->offset))
            pop_frame(thread, OP_UNWOUND, time_ns);
        restore_interrupted_offset(thread);
    }
    const struct stack_frame *kept = thread->top;
    bool is_other_stack = false;
    for (; kept->offset < bound; kept--)
        is_other_stack |= MIN(kept[-1].offset, bound) - kept->offset > MAX_FRAME_DISTANCE;
    /* Fibers that switch by hand-written code on adjacent stacks look just like an exception that
     * untraced code has caught, so those calls too are saved. */
    pop_to_depth(thread, kept - thread->root,
                 is_other_stack && !has_jumped ? OP_SUSPEND : OP_UNWOUND,
                 is_other_stack || !has_jumped, time_ns);
}

/* Moves the suspended call of `function` at `offset`, and its callers, to `chain`, innermost first.
 * Returns their count. */
static size_t take_suspended_frames(struct thread_decoder *thread, uint64_t function,
                                    uint64_t offset, struct resumed_call *chain)
{
    struct process_decoder *process = thread->process;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&process->mutex);
    size_t count = 0;
    for (bool first = true; count < MAX_CARRIED_FRAMES; first = false) {
        g_autofree struct suspended_frame *suspended = NULL;
        if (!g_hash_table_steal_extended(process->suspended_frames,
                                         (void *)get_frame_address(thread, offset), NULL,
                                         (void **)&suspended) ||
            (first && suspended->function != function))
            break;
        /* A caller may have become counted while it was suspended. */
        if (suspended->function && (first || !is_counted(thread, suspended->function)))
            chain[count++] = (struct resumed_call){
                {offset, suspended->function, suspended->start_ns, suspended->start_error_ns, 0},
                suspended->history};
        uint64_t caller = get_frame_offset(thread, suspended->caller_address);
        if (!suspended->caller_address || caller <= offset || caller == thread->root->offset)
            break;
        offset = caller;
    }
    return count;
}

/* Makes the call at `offset` the innermost; if `function` is 0, that call's caller. */
static bool make_innermost(struct thread_decoder *thread, uint64_t function, uint64_t offset,
                           bool has_jumped, uint64_t time_ns)
{
    pop_below_offset(thread, offset, has_jumped, time_ns);
    if (thread->top->offset == offset && thread->top->function == function)
        return true;
    struct resumed_call chain[MAX_CARRIED_FRAMES];
    size_t count = take_suspended_frames(thread, function, offset, chain);
    if (!count && function) {
        chain[count++] = (struct resumed_call){.frame = {.offset = offset, .function = function}};
        thread->is_stack_complete = false;
    }
    pop_below_offset(thread, (count ? chain[count - 1].frame.offset : offset) + 1, has_jumped,
                     time_ns);
    while (count--)
        if (!push_frame(thread, chain[count], time_ns))
            return false;
    return true;
}

bool stack_prepare_entry(struct thread_decoder *thread, uint64_t offset, uint64_t time_ns)
{
    if (is_on_signal_stack(thread, offset) && thread->top->offset < thread->signal_stack.offset) {
        restore_interrupted_offset(thread);
        thread->signal_stack.interrupted_depth = get_stack_depth(thread);
        thread->signal_stack.saved_offset = thread->top->offset;
        thread->top->offset = thread->root->offset;
    } else {
        pop_below_offset(thread, offset + 1, false, time_ns);
    }
    return reserve_frame(thread, time_ns);
}

bool stack_prepare_exit(struct thread_decoder *thread, uint64_t function, uint64_t offset,
                        uint64_t time_ns)
{
    return make_innermost(thread, function, offset, false, time_ns);
}

static const struct suspended_frame *find_suspended_frame(const struct thread_decoder *thread,
                                                          uint64_t address)
{
    return g_hash_table_lookup(thread->process->suspended_frames, (void *)address);
}

/* Whether the thread is switching to a fiber that was suspended in the call of `frame`. The resync
 * record then restores that call and its callers, with their start times. */
static bool is_resuming_fiber(const struct thread_decoder *thread, const struct stack_frame *frame)
{
    if (!thread->switch_offset || get_stack_depth(thread))
        return false;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&thread->process->mutex);
    const struct suspended_frame *suspended =
        find_suspended_frame(thread, get_frame_address(thread, frame->offset));
    return suspended && suspended->function == frame->function;
}

/* Returns the struct resumed_call that must replace the calls above depth `*kept_depth`, so that
 * the stack has all of `frames`. The caller frees the array. */
static GArray *merge_calls(struct thread_decoder *thread, const GArray *frames, uint64_t time_ns,
                           size_t *kept_depth)
{
    GArray *calls = g_array_new(FALSE, FALSE, sizeof(struct resumed_call));
    const struct stack_frame *traced = (const struct stack_frame *)frames->data;
    const struct stack_frame *known = thread->root + 1;
    for (size_t i = 0; i < frames->len || known <= thread->top;) {
        if (i == frames->len || (known <= thread->top && known->offset >= traced[i].offset)) {
            i += i < frames->len && known->offset == traced[i].offset;
            if (calls->len) {
                struct resumed_call call = get_resumed_call(thread, known, time_ns);
                g_array_append_val(calls, call);
            } else {
                *kept_depth = known - thread->root;
            }
            known++;
        } else {
            struct resumed_call call = {.frame = traced[i++]};
            if (!is_disabled(thread, &call.frame))
                g_array_append_val(calls, call);
        }
    }
    return calls;
}

bool stack_add_missing_calls(struct thread_decoder *thread, const GArray *frames, uint64_t time_ns)
{
    if (!frames->len)
        return true;
    /* The interrupted call does not have its real offset. */
    if (thread->signal_stack.interrupted_depth ||
        is_resuming_fiber(thread, &g_array_index(frames, struct stack_frame, frames->len - 1)))
        return thread->is_stack_complete;
    size_t kept_depth = 0;
    g_autoptr(GArray) calls = merge_calls(thread, frames, time_ns, &kept_depth);
    pop_to_depth(thread, kept_depth, OP_SUSPEND, false, time_ns);
    bool is_pushed = true;
    for (size_t i = 0; is_pushed && i < calls->len; i++) {
        struct resumed_call call = g_array_index(calls, struct resumed_call, i);
        is_pushed = (call.frame.offset < thread->top->offset ||
                     is_on_signal_stack(thread, call.frame.offset)) &&
                    stack_prepare_entry(thread, call.frame.offset, time_ns) &&
                    push_frame(thread, call, time_ns);
    }
    refresh_top_key(thread);
    return is_pushed;
}

/* Whether a switch at offset `from` was only a jump to a caller at `offset`. If so, sets `function`
 * to that of the call which the switch has suspended. */
static bool find_jump_source(const struct thread_decoder *thread, uint64_t from, uint64_t offset,
                             uint64_t *function)
{
    if (!from || offset <= from || offset - from > MAX_FRAME_DISTANCE)
        return false;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&thread->process->mutex);
    const struct suspended_frame *suspended =
        find_suspended_frame(thread, get_frame_address(thread, from));
    *function = suspended ? suspended->function : 0;
    for (size_t count = 0; suspended && suspended->caller_address && count < MAX_CARRIED_FRAMES;
         count++) {
        if (suspended->caller_address == get_frame_address(thread, offset))
            return true;
        suspended = find_suspended_frame(thread, suspended->caller_address);
    }
    return false;
}

bool stack_is_on_other_stack(const struct thread_decoder *thread, uint64_t offset)
{
    return MAX(offset, thread->top->offset) - MIN(offset, thread->top->offset) > MAX_FRAME_DISTANCE;
}

bool stack_resync(struct thread_decoder *thread, uint64_t function, uint64_t offset,
                  uint64_t time_ns)
{
    uint64_t from = thread->switch_offset;
    thread->switch_offset = 0;
    uint64_t source_function;
    if (find_jump_source(thread, from, offset, &source_function) &&
        !make_innermost(thread, source_function, from, true, time_ns))
        return false;
    /* A counted function records no exit that would pop its frame. */
    return make_innermost(thread, is_counted(thread, function) ? 0 : function, offset, true,
                          time_ns);
}

void stack_switch(struct thread_decoder *thread, uint64_t offset, uint64_t time_ns)
{
    thread->switch_offset = offset;
    pop_below_offset(thread, offset, false, time_ns);
    if (thread->top != thread->root && thread->top->offset != offset)
        save_suspended_frame(thread, offset,
                             (struct suspended_frame){
                                 .caller_address = get_frame_address(thread, thread->top->offset)});
    pop_to_depth(thread, 0, OP_SUSPEND, true, time_ns);
}

void stack_save_for_fork(const struct thread_decoder *thread, uint64_t token)
{
    size_t count = MIN(get_stack_depth(thread), MAX_CARRIED_FRAMES);
    struct fork_stack *fork_stack =
        g_malloc(sizeof *fork_stack + count * sizeof *fork_stack->frames);
    fork_stack->token = token;
    fork_stack->count = count;
    fork_stack->is_complete = thread->is_stack_complete && count == get_stack_depth(thread);
    const struct stack_frame *frame = thread->top + 1 - count;
    for (size_t i = 0; i < count; i++, frame++)
        fork_stack->frames[i] = (struct stack_frame){
            .offset = get_frame_address(thread, frame->offset), .function = frame->function};
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&thread->context->mutex);
    GQueue *forks = &thread->context->fork_stacks;
    g_queue_push_head(forks, fork_stack);
    if (forks->length > MAX_FORK_STACKS)
        g_free(g_queue_pop_tail(forks));
}

static int compare_fork_token(const void *fork_stack, const void *token)
{
    return ((const struct fork_stack *)fork_stack)->token != *(const uint64_t *)token;
}

void stack_restore_after_fork(struct thread_decoder *thread, uint64_t token, uint64_t time_ns)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&thread->context->mutex);
    GQueue *forks = &thread->context->fork_stacks;
    GList *found = token ? g_queue_find_custom(forks, &token, compare_fork_token) : NULL;
    thread->is_stack_complete = !token;
    if (!found)
        return;
    g_autofree struct fork_stack *fork_stack = found->data;
    thread->is_stack_complete = fork_stack->is_complete;
    g_queue_delete_link(forks, found);
    for (size_t i = 0; i < fork_stack->count; i++) {
        struct stack_frame frame = fork_stack->frames[i];
        frame.offset = get_frame_offset(thread, frame.offset);
        if (frame.offset >= thread->top->offset ||
            !push_frame(thread, (struct resumed_call){.frame = frame}, time_ns))
            return;
    }
}
