#include "schema/analysis/locks/contention.h"

#include "schema/analysis/base/events.h"

/* Idle locks are kept, for their last holder, until there are this many. */
enum { MAX_IDLE_LOCKS = 1 << 16 };

struct holder {
    const struct lock_user *owner;
    uint32_t gap_index; /* in owner->gap_times, of the first gap after the acquisition */
    uint32_t depth;     /* recursion count */
    bool is_reported;   /* to on_hold */
    struct hold hold;   /* `start_ns` is not clipped, and is 0 if the acquisition is unknown */
};

struct stack_time {
    const struct stack *stack;
    uint64_t ns;
};

struct lock {
    const struct process *process;
    uint64_t address;
    GArray *holders;
    GQueue waiters; /* of struct lock_user */
    /* While it has waiters: how long each stack has held it, up to `since_ns`. */
    GArray *stack_times;
    uint64_t since_ns;
    struct share last_holder; /* of the latest release or signal; `ns` is 0 */
    struct release last_release;
};

/* A waiter's data for one element of lock.stack_times. */
struct stack_overlap {
    uint64_t before_ns; /* stack_time.ns at the start of the wait */
    uint64_t longest_ns;
    const struct thread *longest_thread;
};

struct lock_user {
    const struct thread *thread;
    GArray *gap_times; /* uint64_t: the start of each gap so far, which ends the thread's holds */
    struct lock *awaited;
    GList waiter_link; /* in awaited->waiters */
    struct wait wait;
    uint64_t wait_start_ns; /* not clipped */
    GArray *overlaps;       /* struct stack_overlap */
};

struct lock_replay {
    struct scope scope;
    struct contention contention;
    struct selection *whole;
    GArray *refs, *gaps;
    struct timeline *timeline; /* null before the first event */
    GHashTable *locks, *users;
    GArray *shares; /* of the wait that is being reported */
    size_t sweep_at, replayed_gap_count;
    size_t open_count; /* the waits and holds that have begun and will be reported */
    uint64_t now_ns, event_count;
    bool is_finished;
};

const char *get_wait_mode_name(enum lock_site mode)
{
    static const char *const names[] = {[WAIT_MUTEX] = "mutex",
                                        [WAIT_READ] = "read",
                                        [WAIT_WRITE] = "write",
                                        [WAIT_CONDITION] = "condition"};
    return names[mode];
}

static guint hash_lock(const void *key)
{
    const struct lock *lock = key;
    return (lock->address >> 3) + lock->process->id;
}

static gboolean is_same_lock(const void *left, const void *right)
{
    const struct lock *a = left, *b = right;
    return a->address == b->address && a->process == b->process;
}

static void free_lock(void *data)
{
    struct lock *lock = data;
    g_array_unref(lock->holders);
    g_array_unref(lock->stack_times);
    g_free(lock);
}

static gboolean is_lock_idle(void *key, void *, void *)
{
    const struct lock *lock = key;
    return !lock->holders->len && !lock->waiters.length;
}

static struct lock *get_lock(struct lock_replay *replay, const struct process *process,
                             uint64_t address)
{
    struct lock key = {.process = process, .address = address};
    struct lock *lock = g_hash_table_lookup(replay->locks, &key);
    if (lock)
        return lock;
    if (g_hash_table_size(replay->locks) >= replay->sweep_at) {
        g_hash_table_foreach_remove(replay->locks, is_lock_idle, NULL);
        replay->sweep_at = 2 * (size_t)g_hash_table_size(replay->locks) + MAX_IDLE_LOCKS;
    }
    key.holders = g_array_new(FALSE, FALSE, sizeof(struct holder));
    key.stack_times = g_array_new(FALSE, FALSE, sizeof(struct stack_time));
    g_hash_table_add(replay->locks, lock = g_memdup2(&key, sizeof key));
    return lock;
}

static void free_user(void *data)
{
    struct lock_user *user = data;
    g_array_unref(user->gap_times);
    g_array_unref(user->overlaps);
    g_free(user);
}

static struct lock_user *get_user(struct lock_replay *replay, const struct thread *thread)
{
    struct lock_user *user = g_hash_table_lookup(replay->users, thread);
    if (!user) {
        user = g_new(struct lock_user, 1);
        *user = (struct lock_user){
            thread, g_array_new(FALSE, FALSE, sizeof(uint64_t)), .waiter_link = {.data = user},
            .overlaps = g_array_new(FALSE, TRUE, sizeof(struct stack_overlap))};
        g_hash_table_insert(replay->users, (void *)thread, user);
    }
    return user;
}

static uint64_t clamp_to_window(const struct lock_replay *replay, uint64_t time_ns)
{
    struct window window = replay->scope.selection->window;
    return CLAMP(time_ns, window.from_ns, window.to_ns);
}

/* Clips the interval from `*start_ns` to `end_ns` to the window, as `*start_ns` and `*ns`. Returns
 * false if they do not overlap. */
static bool clip_interval(const struct lock_replay *replay, uint64_t end_ns, uint64_t *start_ns,
                          uint64_t *ns)
{
    end_ns = MAX(end_ns, *start_ns);
    bool overlaps = window_overlaps_interval(replay->scope.selection->window, *start_ns, end_ns);
    *start_ns = clamp_to_window(replay, *start_ns);
    *ns = clamp_to_window(replay, end_ns) - *start_ns;
    return overlaps;
}

/* The latest time at which `thread` is known to have lived. */
static uint64_t get_thread_end(const struct thread *thread)
{
    const struct process *process = thread->process;
    uint64_t end_ns = process->ended_ns ? process->ended_ns : process->run->last_ns;
    if (process->state == PROCESS_RUNNING)
        end_ns = MAX(end_ns, (uint64_t)g_get_real_time() * 1000);
    return thread->ended_ns ? thread->ended_ns : end_ns;
}

static struct holder *get_holder(const struct lock *lock, size_t index)
{
    return &g_array_index(lock->holders, struct holder, index);
}

static bool is_before_gap(const struct holder *holder)
{
    return holder->gap_index < holder->owner->gap_times->len;
}

/* Returns the index of `stack` in lock->stack_times, or the length of that array. */
static size_t find_stack_time(const struct lock *lock, const struct stack *stack)
{
    size_t index = 0;
    while (index < lock->stack_times->len &&
           g_array_index(lock->stack_times, struct stack_time, index).stack != stack)
        index++;
    return index;
}

/* Adds the hold of `holder`, up to lock.since_ns, to the wait of `waiter`. `stack_index` is the
 * result of find_stack_time. */
static void add_overlap(struct lock_user *waiter, const struct holder *holder, size_t stack_index)
{
    uint64_t start_ns = MAX(holder->hold.start_ns, waiter->wait.start_ns);
    uint64_t end_ns = waiter->awaited->since_ns;
    if (end_ns <= start_ns)
        return;
    waiter->wait.hold_count++;
    g_array_set_size(waiter->overlaps, MAX(waiter->overlaps->len, stack_index + 1));
    struct stack_overlap *overlap =
        &g_array_index(waiter->overlaps, struct stack_overlap, stack_index);
    if (end_ns - start_ns > overlap->longest_ns) {
        overlap->longest_ns = end_ns - start_ns;
        overlap->longest_thread = holder->hold.thread;
    }
}

/* Removes holder `index`. Without a release, a hold ends at its thread's next gap or end, or at
 * `time_ns` if that is earlier. */
static void end_hold(struct lock_replay *replay, struct lock *lock, size_t index, uint64_t time_ns,
                     bool is_released)
{
    const struct holder *holder = get_holder(lock, index);
    if (lock->waiters.length) {
        size_t stack_index = find_stack_time(lock, holder->hold.stack);
        for (GList *link = lock->waiters.head; link; link = link->next)
            add_overlap(link->data, holder, stack_index);
    }
    if (holder->is_reported) {
        struct hold hold = holder->hold;
        hold.is_unfinished = !is_released;
        if (is_before_gap(holder))
            time_ns = g_array_index(holder->owner->gap_times, uint64_t, holder->gap_index);
        else if (!is_released)
            time_ns = MIN(time_ns, get_thread_end(hold.thread));
        if (clip_interval(replay, time_ns, &hold.start_ns, &hold.ns)) {
            hold.is_selected &= hold.ns >= replay->scope.min_duration_ns;
            replay->contention.on_hold(&hold, replay->contention.data);
        }
        replay->open_count--;
    }
    g_array_remove_index_fast(lock->holders, index);
}

/* Adds the time since `since_ns` to `stack_times`. Call it before the holders or waiters change. */
static void update_stack_times(struct lock_replay *replay, struct lock *lock, uint64_t time_ns)
{
    for (size_t i = lock->holders->len; i--;)
        if (is_before_gap(get_holder(lock, i)))
            end_hold(replay, lock, i, time_ns, false);
    uint64_t now_ns = MAX(clamp_to_window(replay, time_ns), lock->since_ns);
    for (size_t i = 0; lock->waiters.length && i < lock->holders->len; i++) {
        struct stack_time added = {get_holder(lock, i)->hold.stack, 0};
        size_t index = find_stack_time(lock, added.stack);
        if (index == lock->stack_times->len)
            g_array_append_val(lock->stack_times, added);
        g_array_index(lock->stack_times, struct stack_time, index).ns +=
            (now_ns - lock->since_ns) / lock->holders->len;
    }
    lock->since_ns = now_ns;
}

static const struct stack *get_stack(const struct lock_replay *replay,
                                     const struct timeline_cursor *cursor)
{
    return intern_event_stack(replay->contention.stacks, cursor, NULL);
}

/* Returns 0 outside any call. */
static uint64_t get_innermost_function(const struct timeline_cursor *cursor)
{
    const struct iterator_frame *frame = cursor->step.frame;
    return frame == cursor->iterator.root
               ? 0
               : g_array_index(cursor->chunk->functions, uint64_t, frame->function);
}

static bool is_event_selected(const struct lock_replay *replay,
                              const struct timeline_cursor *cursor, const struct stack *stack)
{
    const struct selection *selection = replay->scope.selection;
    return selection_has_thread(selection, cursor->ref->thread) &&
           (selection_has_function(selection, get_innermost_function(cursor)) ||
            stack_is_selected(stack, selection));
}

static struct lock_id identify_lock(const struct lock_replay *replay,
                                    const struct timeline_cursor *cursor)
{
    return lock_names_identify(replay->contention.names, cursor->ref->thread, cursor->step.words[0],
                               cursor->step.time_ns);
}

static void begin_wait(struct lock_replay *replay, struct lock_user *user, struct lock *lock,
                       const struct timeline_cursor *cursor)
{
    const struct stack *stack = get_stack(replay, cursor);
    if (!replay->contention.on_wait || !is_event_selected(replay, cursor, stack) ||
        cursor->step.time_ns >= replay->scope.selection->window.to_ns)
        return;
    if (!lock->waiters.length)
        g_array_set_size(lock->stack_times, 0);
    g_queue_push_tail_link(&lock->waiters, &user->waiter_link);
    g_array_set_size(user->overlaps, lock->stack_times->len);
    for (size_t i = 0; i < lock->stack_times->len; i++)
        g_array_index(user->overlaps, struct stack_overlap, i) = (struct stack_overlap){
            .before_ns = g_array_index(lock->stack_times, struct stack_time, i).ns};
    user->awaited = lock;
    user->wait_start_ns = cursor->step.time_ns;
    user->wait = (struct wait){user->thread,
                               identify_lock(replay, cursor),
                               MIN(cursor->step.op->site, WAIT_CONDITION),
                               .has_states = cursor->chunk->has_states,
                               .stack = stack,
                               .innermost_function = get_innermost_function(cursor),
                               .start_ns = clamp_to_window(replay, cursor->step.time_ns)};
    replay->open_count++;
}

/* Sets the shares of the wait of `user`. Time with no holder is wake-up latency, and is added to
 * the largest share, or to `fallback` if there is none. */
static void compute_shares(struct lock_replay *replay, struct lock_user *user,
                           struct share fallback)
{
    const struct lock *lock = user->awaited;
    for (size_t i = 0; i < lock->holders->len; i++)
        add_overlap(user, get_holder(lock, i),
                    find_stack_time(lock, get_holder(lock, i)->hold.stack));
    g_array_set_size(user->overlaps, lock->stack_times->len);
    GArray *shares = g_array_set_size(replay->shares, 0);
    uint64_t rest_ns = user->wait.ns;
    for (size_t i = 0; i < lock->stack_times->len; i++) {
        struct stack_time time = g_array_index(lock->stack_times, struct stack_time, i);
        struct stack_overlap overlap = g_array_index(user->overlaps, struct stack_overlap, i);
        struct share share = {time.stack, overlap.longest_thread,
                              MIN(time.ns - overlap.before_ns, rest_ns)};
        rest_ns -= share.ns;
        if (share.ns)
            g_array_append_val(shares, share);
    }
    if (!shares->len)
        g_array_append_val(shares, fallback);
    struct share *all = (struct share *)shares->data, *largest = all;
    for (size_t i = 1; i < shares->len; i++)
        largest = all[i].ns > largest->ns ? &all[i] : largest;
    largest->ns += rest_ns;
    user->wait.shares = all;
    user->wait.share_count = shares->len;
    user->wait.largest_share = *largest;
}

static void end_wait(struct lock_replay *replay, struct lock_user *user, uint64_t time_ns,
                     enum wait_end end)
{
    struct lock *lock = user->awaited;
    struct wait *wait = &user->wait;
    if (!lock)
        return;
    update_stack_times(replay, lock, MAX(time_ns, user->wait_start_ns));
    wait->start_ns = user->wait_start_ns;
    if (clip_interval(replay, time_ns, &wait->start_ns, &wait->ns) &&
        wait->ns >= replay->scope.min_duration_ns) {
        wait->end = end;
        if (end == WAIT_SUCCEEDED && lock->last_release.time_ns >= user->wait_start_ns)
            wait->release = lock->last_release;
        /* A release is recorded before it takes effect, so it can precede a short wait. If
         * the last one is the waiter's own, the holder's events are missing. */
        bool has_cause =
            wait->release.thread || (end == WAIT_SUCCEEDED && wait->mode != WAIT_CONDITION &&
                                     lock->last_release.thread != user->thread);
        compute_shares(replay, user, has_cause ? lock->last_holder : (struct share){});
        replay->contention.on_wait(wait, replay->contention.data);
    }
    g_queue_unlink(&lock->waiters, &user->waiter_link);
    replay->open_count--;
    user->awaited = NULL;
}

static struct holder *find_holder(const struct lock *lock, const struct lock_user *user)
{
    for (size_t i = 0; i < lock->holders->len; i++)
        if (get_holder(lock, i)->owner == user)
            return get_holder(lock, i);
    return NULL;
}

/* Adds a holder with the stack of the event, whose acquisition is unknown. */
static struct holder *add_holder(struct lock_replay *replay, const struct lock_user *user,
                                 struct lock *lock, const struct timeline_cursor *cursor)
{
    struct holder holder = {user, user->gap_times->len, 1, .hold = {.thread = user->thread}};
    holder.hold.stack = get_stack(replay, cursor);
    holder.hold.is_selected =
        replay->contention.on_hold && is_event_selected(replay, cursor, holder.hold.stack);
    g_array_append_val(lock->holders, holder);
    return get_holder(lock, lock->holders->len - 1);
}

static void acquire_lock(struct lock_replay *replay, const struct lock_user *user,
                         struct lock *lock, const struct timeline_cursor *cursor)
{
    const struct selection *selection = replay->scope.selection;
    enum lock_site site = cursor->step.op->site;
    uint64_t time_ns = cursor->step.time_ns;
    struct holder *holder = find_holder(lock, user);
    if (holder) {
        holder->depth++;
        return;
    }
    while (site != ACQUIRE_READ && lock->holders->len)
        end_hold(replay, lock, 0, time_ns, false);
    holder = add_holder(replay, user, lock, cursor);
    holder->hold.start_ns = time_ns;
    holder->is_reported = replay->contention.on_hold && time_ns < selection->window.to_ns &&
                          g_hash_table_contains(selection->members, lock->process);
    if (!holder->is_reported)
        return;
    holder->hold.lock = identify_lock(replay, cursor);
    holder->hold.mode = site == ACQUIRE_READ    ? WAIT_READ
                        : site == ACQUIRE_WRITE ? WAIT_WRITE
                                                : WAIT_MUTEX;
    replay->open_count++;
}

static void release_lock(struct lock_replay *replay, const struct lock_user *user,
                         struct lock *lock, uint64_t time_ns)
{
    struct holder *holder = find_holder(lock, user);
    /* A plain mutex can be released on behalf of another thread. */
    if (!holder && lock->holders->len == 1)
        holder = get_holder(lock, 0);
    if (!holder || --holder->depth)
        return;
    lock->last_holder = (struct share){holder->hold.stack, holder->hold.thread, 0};
    lock->last_release = (struct release){user->thread, time_ns};
    end_hold(replay, lock, holder - get_holder(lock, 0), time_ns, true);
}

static void replay_event(struct lock_replay *replay, const struct timeline_cursor *cursor,
                         enum event_kind kind)
{
    uint64_t time_ns = cursor->step.time_ns;
    struct lock_user *user = get_user(replay, cursor->ref->thread);
    struct lock *lock = get_lock(replay, user->thread->process, cursor->step.words[0]);
    end_wait(replay, user, time_ns,
             kind == EVENT_LOCK_ABORT || lock != user->awaited ? WAIT_FAILED : WAIT_SUCCEEDED);
    /* If the acquisition was not recorded, use the stack of the release as the holder. */
    if (kind == EVENT_LOCK_RELEASE && !lock->holders->len)
        add_holder(replay, user, lock, cursor);
    update_stack_times(replay, lock, time_ns);
    if (kind == EVENT_LOCK_WAIT) {
        begin_wait(replay, user, lock, cursor);
    } else if (kind == EVENT_LOCK_ACQUIRE) {
        acquire_lock(replay, user, lock, cursor);
    } else if (kind == EVENT_LOCK_RELEASE) {
        release_lock(replay, user, lock, time_ns);
    } else if (kind == EVENT_CONDITION_SIGNAL) {
        lock->last_holder = (struct share){get_stack(replay, cursor), user->thread, 0};
        lock->last_release = (struct release){user->thread, time_ns};
    }
}

static void replay_gap(struct lock_replay *replay, const struct gap *gap)
{
    if (gap->reason == GAP_DISABLED)
        return;
    GHashTableIter users;
    g_hash_table_iter_init(&users, replay->users);
    for (struct lock_user *user; g_hash_table_iter_next(&users, NULL, (void **)&user);) {
        if (gap->thread ? gap->thread == user->thread : gap->process == user->thread->process) {
            end_wait(replay, user, gap->start_ns, WAIT_UNFINISHED);
            g_array_append_val(user->gap_times, gap->start_ns);
        }
    }
}

static void replay_gaps_before(struct lock_replay *replay, uint64_t time_ns)
{
    const struct gap *gaps = (const struct gap *)replay->gaps->data;
    while (replay->replayed_gap_count < replay->gaps->len &&
           gaps[replay->replayed_gap_count].start_ns < time_ns)
        replay_gap(replay, &gaps[replay->replayed_gap_count++]);
}

static void end_last_wait(void *thread, void *user, void *replay)
{
    end_wait(replay, user, get_thread_end(thread), WAIT_UNFINISHED);
}

static void end_last_holds(void *key, void *, void *replay)
{
    for (struct lock *lock = key; lock->holders->len;)
        end_hold(replay, lock, 0, UINT64_MAX, false);
}

static void open_timeline(struct lock_replay *replay)
{
    struct selection *whole = replay->whole = selection_widen_to_runs(replay->scope.selection);
    exclude_sampled_processes(whole, "who held a lock");
    whole->functions =
        find_functions_with_sites(replay->scope.catalog, get_kinds_with_property(EVENT_IS_LOCK));
    replay->gaps = selection_list_gaps(whole);
    replay->refs = g_hash_table_size(whole->functions)
                       ? require_chunks(whole)
                       : g_array_new(FALSE, FALSE, sizeof(struct chunk_ref));
    replay->timeline = timeline_new(whole, replay->refs, true);
    timeline_keep_sites_of_functions(replay->timeline);
}

static void replay_next_event(struct lock_replay *replay)
{
    if (!replay->timeline)
        open_timeline(replay);
    struct timeline_cursor *cursor = timeline_next(replay->timeline);
    /* Past the window, continue only until the open waits and holds have ended. */
    if (!cursor ||
        (cursor->step.time_ns >= replay->scope.selection->window.to_ns && !replay->open_count)) {
        replay_gaps_before(replay, UINT64_MAX);
        g_hash_table_foreach(replay->users, end_last_wait, replay);
        g_hash_table_foreach(replay->locks, end_last_holds, replay);
        replay->is_finished = true;
        return;
    }
    replay->now_ns = cursor->step.time_ns;
    replay_gaps_before(replay, replay->now_ns);
    const struct site *site = get_event_site(replay->scope.catalog, cursor);
    if (site_has_property(site, EVENT_IS_LOCK) && cursor->step.op->words) {
        replay_event(replay, cursor, site->kind);
        replay->event_count++;
    }
}

struct lock_replay *lock_replay_new(struct scope scope, struct contention contention)
{
    struct lock_replay *replay = g_new(struct lock_replay, 1);
    *replay = (struct lock_replay){
        scope,
        contention,
        .locks = g_hash_table_new_full(hash_lock, is_same_lock, free_lock, NULL),
        .users = g_hash_table_new_full(NULL, NULL, NULL, free_user),
        .shares = g_array_new(FALSE, FALSE, sizeof(struct share)),
        .sweep_at = MAX_IDLE_LOCKS,
    };
    return replay;
}

void lock_replay_free(struct lock_replay *replay)
{
    if (!replay)
        return;
    if (replay->timeline) {
        timeline_free(replay->timeline);
        g_array_unref(replay->refs);
        g_array_unref(replay->gaps);
        g_hash_table_unref(replay->whole->functions);
        selection_free(replay->whole);
    }
    g_hash_table_unref(replay->locks);
    g_hash_table_unref(replay->users);
    g_array_unref(replay->shares);
    g_free(replay);
}

void lock_replay_advance(struct lock_replay *replay, const struct thread *thread, uint64_t time_ns)
{
    const struct lock_user *user = get_user(replay, thread);
    while (!replay->is_finished &&
           (replay->now_ns < time_ns || (user->awaited && user->wait_start_ns < time_ns)))
        replay_next_event(replay);
}

uint64_t lock_replay_finish(struct lock_replay *replay)
{
    while (!replay->is_finished)
        replay_next_event(replay);
    return replay->event_count;
}
