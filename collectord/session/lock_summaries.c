#include "collectord/session/lock_summaries.h"

#include "collectord/session/lock_tracker.h"
#include "collectord/session/process.h"
#include "schema/format/chunk_iterator.h"
#include "schema/format/global_events.h"

enum { MAX_PENDING_GLOBAL_WORDS = 1 << 20 };

struct lock_summaries {
    size_t module_count;          /* of the process, when `tables` was last updated */
    GHashTable *tables;           /* hash -> struct site_table with lock or global sites */
    struct lock_tracker *tracker; /* null until a module has lock sites */
    GArray *global_events;        /* not submitted yet */
    uint64_t start_ns, end_ns;    /* of the next summary; both 0 until it has an event */
    uint64_t submitted_ns;        /* the end of the previous summary */
};

enum op_role { OP_IGNORED, OP_LOCK, OP_GLOBAL };

static struct lock_summaries *create_summaries(void)
{
    struct lock_summaries *locks = g_new0(struct lock_summaries, 1);
    locks->tables = g_hash_table_new(NULL, NULL);
    locks->global_events = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    return locks;
}

/* The modules of a process are never removed. */
static void add_new_modules(struct lock_summaries *locks, const struct module_map *modules)
{
    if (locks->module_count == modules->modules->len)
        return;
    locks->module_count = modules->modules->len;
    for (size_t i = 0; i < locks->module_count; i++) {
        const struct site_table *table = module_map_get(modules, i)->table;
        bool has_locks = table->event_kinds & EVENT_BIT(EVENT_LOCK_WAIT);
        if (has_locks || table->event_kinds & EVENT_BIT(EVENT_GLOBAL))
            g_hash_table_insert(locks->tables, (void *)table->hash, (void *)table);
        if (has_locks && !locks->tracker)
            locks->tracker = lock_tracker_new();
    }
}

static enum op_role get_op_role(const struct lock_summaries *locks, const struct chunk_op *op)
{
    const struct site_table *table = op->kind == OP_EVENT && op->words
                                         ? g_hash_table_lookup(locks->tables, (void *)op->module)
                                         : NULL;
    if (!table || op->site >= table->site_count)
        return OP_IGNORED;
    enum event_kind kind = table->sites[op->site].kind;
    if (kind == EVENT_GLOBAL)
        return locks->global_events->len < MAX_PENDING_GLOBAL_WORDS ? OP_GLOBAL : OP_IGNORED;
    return locks->tracker && event_has_property(kind, EVENT_IS_LOCK) && op->site < LOCK_SITE_COUNT
               ? OP_LOCK
               : OP_IGNORED;
}

/* Caches each frame's stack in its `user`. */
static uint32_t intern_open_calls(struct lock_summary *summary, const struct chunk *chunk,
                                  struct iterator_frame *root, struct iterator_frame *top)
{
    root->user = LOCK_STACK_EMPTY;
    struct iterator_frame *frame = top;
    while (!frame->user)
        frame--;
    for (; frame != top; frame++)
        frame[1].user = lock_summary_push_call(
            summary, frame->user, g_array_index(chunk->functions, uint64_t, frame[1].function));
    return top->user;
}

static void extend_interval(struct lock_summaries *locks, uint64_t time_ns)
{
    locks->start_ns = locks->start_ns ? MIN(locks->start_ns, time_ns) : time_ns;
    locks->end_ns = MAX(locks->end_ns, time_ns);
}

void lock_summaries_add_chunk(struct process *process, uint32_t serial, const struct chunk *chunk)
{
    if (!process->locks)
        process->locks = create_summaries();
    struct lock_summaries *locks = process->locks;
    add_new_modules(locks, &process->modules);
    if (process->entry.sample > 1 || !g_hash_table_size(locks->tables))
        return;
    g_autofree uint8_t *roles = g_new0(uint8_t, chunk->ops->len + 1);
    bool has_relevant_op = false;
    for (size_t i = 0; i < chunk->ops->len; i++) {
        roles[i] = get_op_role(locks, &g_array_index(chunk->ops, struct chunk_op, i));
        has_relevant_op |= roles[i] != OP_IGNORED;
    }
    if (!has_relevant_op)
        return;
    struct lock_tracker *tracker = locks->tracker;
    struct lock_thread *thread = tracker ? lock_tracker_get_thread(tracker, serial) : NULL;
    struct chunk_iterator iterator = chunk_iterator_begin(chunk, WINDOW_ALL, true);
    /* Lock events are timed, and estimating the times of other ops would cost several times more.
     */
    time_estimator_free(iterator.estimator);
    iterator.estimator = NULL;
    for (struct step step; chunk_iterator_next(&iterator, &step);) {
        enum op_role role = step.kind == OP_EVENT ? roles[step.op - iterator.ops] : OP_IGNORED;
        if (role == OP_GLOBAL) {
            global_events_append(locks->global_events, step.op, step.words);
        } else if (role == OP_LOCK) {
            uint32_t stack = intern_open_calls(lock_tracker_get_summary(tracker), chunk,
                                               iterator.root, step.frame);
            lock_tracker_add_event(
                tracker, thread,
                (struct lock_event){step.op->site, stack, step.words[0], step.time_ns});
            extend_interval(locks, step.time_ns);
        }
    }
    chunk_iterator_end(&iterator);
}

void lock_summaries_end_thread(struct process *process, uint32_t serial, uint64_t time_ns)
{
    if (!process->locks || !process->locks->tracker)
        return;
    lock_tracker_end_thread(process->locks->tracker, serial, time_ns);
    if (time_ns)
        extend_interval(process->locks, time_ns);
}

static void submit_blob(struct process *process, enum interval_kind kind, uint64_t start_ns,
                        uint64_t end_ns, GBytes *data)
{
    struct interval_entry entry = {process->entry.uuid, kind, start_ns, end_ns, data};
    process_submit_job(process, (struct job){.kind = JOB_INTERVAL_SUMMARY, .interval = entry});
}

static void submit_changes(struct process *process, uint64_t now_ns, bool is_last)
{
    struct lock_summaries *locks = process->locks;
    if (!locks || !locks->tracker)
        return;
    if (locks->global_events->len) {
        submit_blob(process, INTERVAL_GLOBALS, now_ns, now_ns,
                    global_events_encode(locks->global_events));
        g_array_set_size(locks->global_events, 0);
    }
    GBytes *data = lock_tracker_take_blob(locks->tracker, is_last ? UINT64_MAX : now_ns);
    if (!locks->end_ns)
        extend_interval(locks, now_ns);
    if (data) {
        /* Rows must sort in this order, because the open rows of the last one count. */
        uint64_t start_ns = MAX(locks->start_ns, locks->submitted_ns);
        locks->submitted_ns = MAX(locks->end_ns, start_ns);
        submit_blob(process, INTERVAL_LOCK_WAITS, start_ns, locks->submitted_ns, data);
    }
    locks->start_ns = locks->end_ns = 0;
}

void lock_summaries_flush(struct process *process, uint64_t now_ns)
{
    submit_changes(process, now_ns, false);
}

void lock_summaries_finish(struct process *process, uint64_t end_ns)
{
    submit_changes(process, end_ns, true);
    g_autofree struct lock_summaries *locks = g_steal_pointer(&process->locks);
    if (!locks)
        return;
    g_clear_pointer(&locks->tracker, lock_tracker_free);
    g_hash_table_unref(locks->tables);
    g_array_unref(locks->global_events);
}
