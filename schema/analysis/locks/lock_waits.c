#include "schema/analysis/locks/lock_waits.h"

struct lock_waits {
    struct catalog *catalog;
    struct window window;       /* of the caller's selection */
    struct selection selection; /* the one that is replayed */
    struct stacks *stacks;
    struct lock_names *names;
    struct lock_replay *replay; /* null if no module has lock events */
    lock_wait_visitor *visit;
    void *data;
    GStringChunk *labels;
    GHashTable *holder_names; /* struct stack -> its name */
    GHashTable *by_thread;    /* struct thread -> GArray of struct lock_wait, in order */
};

static const char *get_holder_name(struct lock_waits *waits, const struct stack *stack)
{
    const char *name = g_hash_table_lookup(waits->holder_names, stack);
    if (name)
        return name;
    uint64_t key = stack_get_user_location(waits->stacks, stack).function;
    name = key ? function_get_label(waits->catalog, catalog_get_function(waits->catalog, key))
               : "untraced code";
    g_hash_table_insert(waits->holder_names, (void *)stack, (void *)name);
    return name;
}

/* Takes ownership of `text`, which may be null. */
static const char *intern_text(struct lock_waits *waits, char *text)
{
    g_autofree char *owned = text;
    return owned ? g_string_chunk_insert_const(waits->labels, owned) : NULL;
}

static void visit_named_wait(const struct wait *wait, void *data)
{
    struct lock_waits *waits = data;
    if (!window_overlaps_interval(waits->window, wait->start_ns, wait->start_ns + wait->ns))
        return;
    struct share share = wait->largest_share;
    struct wait_cause cause = {
        .kind = wait->mode == WAIT_CONDITION ? AWAITED_CONDITION : AWAITED_LOCK,
        .lock = intern_text(waits, format_lock_label(waits->names, wait->lock)),
        .site = intern_text(waits, format_lock_site(waits->names, wait->lock)),
        .holder = share.thread ? get_holder_name(waits, share.holder) : NULL,
        .holder_thread = share.thread,
    };
    waits->visit(wait, &cause, waits->data);
}

static struct lock_waits *create_lock_waits(struct scope scope, struct window replayed_window)
{
    struct lock_waits *waits = g_new(struct lock_waits, 1);
    *waits = (struct lock_waits){
        .catalog = scope.catalog,
        .window = scope.selection->window,
        .selection = *scope.selection,
        .stacks = stacks_new(scope.catalog),
        .names = lock_names_new(&waits->selection, scope.catalog),
        .labels = g_string_chunk_new(4096),
        .holder_names = g_hash_table_new(NULL, NULL),
        .by_thread = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
    };
    waits->selection.window = replayed_window;
    scope.selection = &waits->selection;
    if (catalog_has_event_kind(scope.catalog, EVENT_LOCK_WAIT))
        waits->replay =
            lock_replay_new(scope, (struct contention){waits->stacks, waits->names,
                                                       visit_named_wait, .data = waits});
    return waits;
}

static void store_wait(const struct wait *wait, const struct wait_cause *cause, void *by_thread)
{
    GArray *list = g_hash_table_lookup(by_thread, wait->thread);
    if (!list) {
        list = g_array_new(FALSE, FALSE, sizeof(struct lock_wait));
        g_hash_table_insert(by_thread, (void *)wait->thread, list);
    }
    struct lock_wait stored = {wait->start_ns,
                               wait->ns,
                               *cause,
                               wait->stack,
                               wait->innermost_function,
                               wait->end == WAIT_UNFINISHED};
    g_array_append_val(list, stored);
}

struct lock_waits *lock_waits_new(struct scope scope)
{
    struct lock_waits *waits = create_lock_waits(scope, WINDOW_ALL);
    waits->visit = store_wait;
    waits->data = waits->by_thread;
    return waits;
}

void lock_waits_free(struct lock_waits *waits)
{
    if (!waits)
        return;
    lock_replay_free(waits->replay);
    lock_names_free(waits->names);
    stacks_free(waits->stacks);
    g_string_chunk_free(waits->labels);
    g_hash_table_unref(waits->holder_names);
    g_hash_table_unref(waits->by_thread);
    g_free(waits);
}

/* Returns the index of the first wait of `list` that ends after `time_ns`. */
static size_t find_first_wait(const GArray *list, uint64_t time_ns)
{
    size_t low = 0;
    for (size_t high = list->len; low < high;) {
        size_t middle = low + (high - low) / 2;
        const struct lock_wait *wait = &g_array_index(list, struct lock_wait, middle);
        if (wait->start_ns + wait->ns > time_ns)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

void lock_waits_read_all(struct lock_waits *waits)
{
    const GPtrArray *threads = waits->selection.threads;
    for (size_t i = 0; waits->replay && i < threads->len; i++)
        lock_replay_advance(waits->replay, threads->pdata[i], waits->window.to_ns);
}

/* Returns the waits of `thread` that overlap `window`, and sets `*count` to their number. */
static const struct lock_wait *list_waits(struct lock_waits *waits, const struct thread *thread,
                                          struct window window, size_t *count)
{
    *count = 0;
    if (!waits->replay || !thread)
        return NULL;
    lock_replay_advance(waits->replay, thread, MIN(window.to_ns, waits->window.to_ns));
    const GArray *list = g_hash_table_lookup(waits->by_thread, thread);
    if (!list)
        return NULL;
    size_t first = find_first_wait(list, window.from_ns);
    const struct lock_wait *found = (const struct lock_wait *)list->data + first;
    while (first + *count < list->len && found[*count].start_ns < window.to_ns)
        ++*count;
    return found;
}

const struct lock_wait *lock_waits_find(struct lock_waits *waits, const struct thread *thread,
                                        uint64_t time_ns)
{
    size_t count;
    const struct lock_wait *found =
        list_waits(waits, thread, (struct window){time_ns, time_ns + 1}, &count);
    return count ? found : NULL;
}

static bool is_wait_in_cause(const struct lock_wait *wait, const struct call_cause *cause)
{
    if (wait->innermost_function == cause->function && wait->stack->function != cause->function)
        return !cause->caller || wait->stack->function == cause->caller;
    for (const struct stack *frame = wait->stack; frame->caller; frame = frame->caller)
        if (frame->function == cause->function &&
            (!cause->caller || frame->caller->function == cause->caller))
            return true;
    return false;
}

void lock_waits_add_to_cause(struct lock_waits *waits, const struct found_call *call,
                             struct call_cause *cause)
{
    if (cause->kind != CAUSE_BLOCKED && cause->kind != CAUSE_WALL)
        return;
    size_t count;
    const struct lock_wait *found = list_waits(waits, call->thread, get_call_window(call), &count);
    g_autoptr(GHashTable) totals = g_hash_table_new(NULL, NULL); /* lock -> ns */
    const char *lock = NULL;
    uint64_t lock_ns = 0, all_ns = 0;
    for (size_t i = 0; i < count; i++) {
        if (!is_wait_in_cause(&found[i], cause))
            continue;
        uint64_t ns = (uint64_t)g_hash_table_lookup(totals, found[i].cause.lock) + found[i].ns;
        g_hash_table_insert(totals, (void *)found[i].cause.lock, (void *)ns);
        all_ns += found[i].ns;
        lock = ns > lock_ns ? found[i].cause.lock : lock;
        lock_ns = MAX(lock_ns, ns);
    }
    /* The function may have been blocked mostly on something else. */
    if (!lock || (2 * all_ns < cause->ns &&
                  !catalog_get_function(waits->catalog, cause->function)->is_library))
        return;
    uint64_t longest_ns = 0;
    for (size_t i = 0; i < count; i++) {
        if (found[i].cause.lock == lock && found[i].ns > longest_ns &&
            is_wait_in_cause(&found[i], cause)) {
            longest_ns = found[i].ns;
            cause->wait = found[i].cause;
        }
    }
    cause->wait_ns = lock_ns;
}

void for_each_lock_wait(struct scope scope, lock_wait_visitor *visit, void *data)
{
    g_autoptr(LockWaits) waits = create_lock_waits(scope, scope.selection->window);
    waits->visit = visit;
    waits->data = data;
    if (waits->replay)
        lock_replay_finish(waits->replay);
}
