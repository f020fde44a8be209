#include "collectord/session/lock_tracker.h"

enum {
    MAX_QUEUED_HOLDS = 1 << 17,
    MAX_QUEUED_WAITS = 1 << 16,
    MAX_OPEN_HOLDS = 4096, /* of a thread; later acquisitions are ignored */
    MAX_SHARES = 32,       /* of a wait; the time of further holders goes to the largest */
    /* When holds are thinned, one short hold in so many is kept. A prime, so that the sample does
     * not follow a cycle of the program. */
    SHORT_HOLD_PERIOD = 13,
    /* A hold that ended this long before a blob may still be the cause of a wait in the next. */
    HOLD_OVERLAP_NS = 1'000'000,
};
#define STILL_OPEN UINT64_MAX

/* A signal of a condition variable is a hold of no length. */
struct hold {
    uint64_t address, start_ns, end_ns;
    uint32_t stack;
    uint16_t mode, depth; /* only while it is open */
    uint32_t serial;      /* of the thread that acquired or released it */
};

struct share {
    uint32_t holder;
    uint64_t ns;
};

struct wait {
    struct lock_event begin;
    uint64_t end_ns;
    uint64_t matched_ns; /* `shares` covers the time up to this */
    GArray *shares;      /* struct share; null if there is none */
    uint32_t serial;     /* of the waiting thread */
    bool has_failed, is_unfinished;
};

struct lock_thread {
    uint32_t serial;
    GArray *open_holds;
    struct wait wait;
    bool is_waiting;
    uint64_t last_event_ns;
};

struct lock_tracker {
    struct lock_summary *summary;
    GHashTable *threads;   /* serial -> struct lock_thread */
    GArray *holds, *waits; /* that have ended, and are not matched yet */
    /* address -> the time of its latest release by a thread that was not known to hold it */
    GHashTable *foreign_releases;
    uint64_t min_hold_ns; /* shorter holds are only sampled; 0 unless they have been thinned */
    uint64_t short_hold_count;
    bool has_changed;
};

static void free_thread(void *data)
{
    struct lock_thread *thread = data;
    g_array_unref(thread->open_holds);
    g_clear_pointer(&thread->wait.shares, g_array_unref);
    g_free(thread);
}

static void clear_wait(void *wait)
{
    g_clear_pointer(&((struct wait *)wait)->shares, g_array_unref);
}

static GArray *create_wait_queue(void)
{
    GArray *waits = g_array_new(FALSE, FALSE, sizeof(struct wait));
    g_array_set_clear_func(waits, clear_wait);
    return waits;
}

struct lock_tracker *lock_tracker_new(void)
{
    struct lock_tracker *tracker = g_new(struct lock_tracker, 1);
    *tracker = (struct lock_tracker){
        .summary = lock_summary_new(),
        .threads = g_hash_table_new_full(NULL, NULL, NULL, free_thread),
        .holds = g_array_new(FALSE, FALSE, sizeof(struct hold)),
        .waits = create_wait_queue(),
        .foreign_releases = g_hash_table_new(NULL, NULL),
    };
    return tracker;
}

void lock_tracker_free(struct lock_tracker *tracker)
{
    lock_summary_free(tracker->summary);
    g_hash_table_unref(tracker->threads);
    g_array_unref(tracker->holds);
    g_array_unref(tracker->waits);
    g_hash_table_unref(tracker->foreign_releases);
    g_free(tracker);
}

struct lock_summary *lock_tracker_get_summary(struct lock_tracker *tracker)
{
    return tracker->summary;
}

struct lock_thread *lock_tracker_get_thread(struct lock_tracker *tracker, uint32_t serial)
{
    struct lock_thread *thread = g_hash_table_lookup(tracker->threads, GUINT_TO_POINTER(serial));
    if (!thread) {
        thread = g_new0(struct lock_thread, 1);
        thread->serial = serial;
        thread->open_holds = g_array_new(FALSE, FALSE, sizeof(struct hold));
        g_hash_table_insert(tracker->threads, GUINT_TO_POINTER(serial), thread);
    }
    return thread;
}

static struct hold *get_hold(const GArray *holds, size_t index)
{
    return &g_array_index(holds, struct hold, index);
}

static bool is_hold_kept(struct lock_tracker *tracker, const struct hold *hold)
{
    return hold->end_ns - hold->start_ns >= tracker->min_hold_ns ||
           tracker->short_hold_count++ % SHORT_HOLD_PERIOD == 0;
}

/* Halves the queue of holds, by keeping the long ones and a sample of the others. */
static void thin_holds(struct lock_tracker *tracker)
{
    GArray *holds = tracker->holds;
    while (holds->len > MAX_QUEUED_HOLDS / 2) {
        tracker->min_hold_ns = MIN(tracker->min_hold_ns, UINT64_MAX / 8) * 4 + 256;
        size_t kept_count = 0;
        for (size_t i = 0; i < holds->len; i++)
            if (is_hold_kept(tracker, get_hold(holds, i)))
                *get_hold(holds, kept_count++) = *get_hold(holds, i);
        g_array_set_size(holds, kept_count);
    }
}

static void queue_hold(struct lock_tracker *tracker, struct hold hold)
{
    if (is_hold_kept(tracker, &hold))
        g_array_append_val(tracker->holds, hold);
    if (tracker->holds->len >= MAX_QUEUED_HOLDS)
        thin_holds(tracker);
}

static struct interval_stats make_stats(uint64_t start_ns, uint64_t ns, bool is_unfinished)
{
    return (struct interval_stats){ns, 1, ns, start_ns, is_unfinished};
}

static struct lock_row make_hold_row(const struct hold *hold, struct interval_stats stats)
{
    return (struct lock_row){LOCK_ROW_HOLDS, hold->mode, hold->address, .holder = hold->stack,
                             .stats = stats};
}

static void end_hold(struct lock_tracker *tracker, struct lock_thread *thread, size_t index,
                     uint64_t time_ns, bool is_unfinished)
{
    struct hold hold = *get_hold(thread->open_holds, index);
    g_array_remove_index_fast(thread->open_holds, index);
    hold.end_ns = MAX(time_ns, hold.start_ns);
    struct lock_row row =
        make_hold_row(&hold, make_stats(hold.start_ns, hold.end_ns - hold.start_ns, is_unfinished));
    lock_summary_add_row(tracker->summary, &row);
    queue_hold(tracker, hold);
}

static int compare_holds(const void *left, const void *right)
{
    const struct hold *a = left, *b = right;
    if (a->address != b->address)
        return a->address < b->address ? -1 : 1;
    return (a->end_ns > b->end_ns) - (a->end_ns < b->end_ns);
}

static void append_holds_of_locks(GArray *into, const GArray *holds, GHashTable *addresses)
{
    for (size_t i = 0; i < holds->len; i++)
        if (g_hash_table_contains(addresses, (void *)get_hold(holds, i)->address))
            g_array_append_vals(into, get_hold(holds, i), 1);
}

/* Returns the queued and open holds of the locks that have waits, ordered by compare_holds. */
static GArray *list_awaited_holds(const struct lock_tracker *tracker, const GList *threads)
{
    g_autoptr(GHashTable) addresses = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < tracker->waits->len; i++)
        g_hash_table_add(addresses,
                         (void *)g_array_index(tracker->waits, struct wait, i).begin.address);
    for (const GList *link = threads; link; link = link->next) {
        const struct lock_thread *thread = link->data;
        if (thread->is_waiting)
            g_hash_table_add(addresses, (void *)thread->wait.begin.address);
    }
    GArray *holds = g_array_new(FALSE, FALSE, sizeof(struct hold));
    append_holds_of_locks(holds, tracker->holds, addresses);
    for (const GList *link = threads; link; link = link->next)
        append_holds_of_locks(holds, ((struct lock_thread *)link->data)->open_holds, addresses);
    g_array_sort(holds, compare_holds);
    return holds;
}

/* Returns the index of the first of the sorted `holds` that follows one of `address` and `end_ns`.
 */
static size_t find_later_hold(const GArray *holds, uint64_t address, uint64_t end_ns)
{
    const struct hold key = {address, .end_ns = end_ns};
    size_t low = 0;
    for (size_t high = holds->len; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (compare_holds(get_hold(holds, middle), &key) > 0)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* Returns the last of the sorted `holds` of `address` that ends by `time_ns`, or null. */
static const struct hold *find_previous_hold(const GArray *holds, uint64_t address,
                                             uint64_t time_ns)
{
    size_t index = find_later_hold(holds, address, time_ns);
    return index && get_hold(holds, index - 1)->address == address ? get_hold(holds, index - 1)
                                                                   : NULL;
}

static void add_share(struct wait *wait, struct share added)
{
    if (!wait->shares)
        wait->shares = g_array_new(FALSE, FALSE, sizeof added);
    struct share *shares = (struct share *)wait->shares->data;
    for (size_t i = 0; i < wait->shares->len; i++) {
        if (shares[i].holder == added.holder) {
            shares[i].ns += added.ns;
            return;
        }
    }
    if (wait->shares->len < MAX_SHARES)
        g_array_append_val(wait->shares, added);
}

/* Adds the holds from wait->matched_ns to `end_ns` to the shares of `wait`. */
static void match_wait(struct wait *wait, const GArray *holds, uint64_t end_ns)
{
    uint64_t address = wait->begin.address, start_ns = wait->matched_ns;
    if (wait->begin.site == WAIT_CONDITION || end_ns <= start_ns)
        return;
    wait->matched_ns = end_ns;
    for (size_t i = find_later_hold(holds, address, start_ns); i < holds->len; i++) {
        const struct hold *hold = get_hold(holds, i);
        if (hold->address != address || hold->start_ns >= end_ns)
            break;
        add_share(wait, (struct share){hold->stack,
                                       MIN(hold->end_ns, end_ns) - MAX(hold->start_ns, start_ns)});
    }
}

/* For a wait that overlaps no hold: the signaller, or a holder whose release was recorded before it
 * took effect. If that holder is the waiter itself, the events of the true one are missing. */
static uint32_t find_fallback_holder(const struct lock_tracker *tracker, const struct wait *wait,
                                     const GArray *holds)
{
    const struct hold *hold = find_previous_hold(holds, wait->begin.address, wait->end_ns);
    if (!hold || wait->has_failed || wait->is_unfinished)
        return LOCK_STACK_UNKNOWN;
    bool is_cause = wait->begin.site == WAIT_CONDITION ? hold->end_ns >= wait->begin.time_ns
                                                       : hold->serial != wait->serial;
    return is_cause || tracker->min_hold_ns ? hold->stack : LOCK_STACK_UNKNOWN;
}

/* Makes the shares add up to `ns`. Concurrent readers exceed that, and are scaled down. Time with
 * no holder is wake-up latency, and goes to the largest share. */
static void normalize_shares(GArray *list, uint64_t ns)
{
    struct share *shares = (struct share *)list->data, *largest = shares;
    double total_ns = 0;
    for (size_t i = 0; i < list->len; i++)
        total_ns += (double)shares[i].ns;
    double scale = total_ns > (double)ns ? (double)ns / total_ns : 1;
    for (size_t i = 0; i < list->len; i++) {
        shares[i].ns = MIN((uint64_t)((double)shares[i].ns * scale), ns);
        ns -= shares[i].ns;
        largest = shares[i].ns > largest->ns ? &shares[i] : largest;
    }
    largest->ns += ns;
}

static struct lock_row make_wait_row(const struct wait *wait, enum lock_row_kind kind,
                                     struct share share)
{
    return (struct lock_row){kind,
                             wait->begin.site,
                             wait->begin.address,
                             wait->begin.stack,
                             share.holder,
                             make_stats(wait->begin.time_ns, share.ns, wait->is_unfinished),
                             wait->has_failed};
}

static void summarize_wait(struct lock_tracker *tracker, struct wait *wait, const GArray *holds)
{
    uint64_t ns = wait->end_ns - wait->begin.time_ns;
    match_wait(wait, holds, wait->end_ns);
    if (!wait->shares)
        add_share(wait, (struct share){.holder = find_fallback_holder(tracker, wait, holds)});
    normalize_shares(wait->shares, ns);
    struct lock_row row = make_wait_row(wait, LOCK_ROW_WAITS, (struct share){.ns = ns});
    lock_summary_add_row(tracker->summary, &row);
    for (size_t i = 0; i < wait->shares->len; i++) {
        row = make_wait_row(wait, LOCK_ROW_SHARES, g_array_index(wait->shares, struct share, i));
        lock_summary_add_row(tracker->summary, &row);
    }
    tracker->summary->has_estimated_holders |= tracker->min_hold_ns != 0;
}

/* A wait that begins at or after `now_ns` stays queued, because its holds may not have arrived. */
static void summarize_queued_waits(struct lock_tracker *tracker, const GArray *holds,
                                   uint64_t now_ns)
{
    g_autoptr(GArray) waits = tracker->waits;
    tracker->waits = create_wait_queue();
    for (size_t i = 0; i < waits->len; i++) {
        struct wait *wait = &g_array_index(waits, struct wait, i);
        if (wait->begin.time_ns < now_ns) {
            summarize_wait(tracker, wait, holds);
            continue;
        }
        g_array_append_vals(tracker->waits, wait, 1);
        wait->shares = NULL;
    }
}

static void end_wait(struct lock_tracker *tracker, struct lock_thread *thread, uint64_t time_ns)
{
    thread->wait.end_ns = MAX(time_ns, thread->wait.begin.time_ns);
    g_array_append_val(tracker->waits, thread->wait);
    thread->wait.shares = NULL;
    thread->is_waiting = false;
    if (tracker->waits->len < MAX_QUEUED_WAITS)
        return;
    g_autoptr(GList) threads = g_hash_table_get_values(tracker->threads);
    g_autoptr(GArray) holds = list_awaited_holds(tracker, threads);
    summarize_queued_waits(tracker, holds, UINT64_MAX);
    tracker->summary->has_estimated_holders = true; /* some holds have not arrived */
}

/* Returns the index of the thread's open hold of `address`, or -1. */
static ptrdiff_t find_open_hold(const struct lock_thread *thread, uint64_t address)
{
    ptrdiff_t index = (ptrdiff_t)thread->open_holds->len - 1;
    while (index >= 0 && get_hold(thread->open_holds, index)->address != address)
        index--;
    return index;
}

static void acquire_lock(struct lock_thread *thread, struct lock_event event)
{
    ptrdiff_t index = find_open_hold(thread, event.address);
    struct hold hold = {event.address,
                        event.time_ns,
                        STILL_OPEN,
                        event.stack,
                        WAIT_MUTEX + (event.site - ACQUIRE_MUTEX),
                        1,
                        thread->serial};
    if (index >= 0)
        get_hold(thread->open_holds, index)->depth++;
    else if (thread->open_holds->len < MAX_OPEN_HOLDS)
        g_array_append_val(thread->open_holds, hold);
}

static void release_lock(struct lock_tracker *tracker, struct lock_thread *thread,
                         struct lock_event event)
{
    ptrdiff_t index = find_open_hold(thread, event.address);
    if (index >= 0) {
        if (!--get_hold(thread->open_holds, index)->depth)
            end_hold(tracker, thread, index, event.time_ns, false);
        return;
    }
    /* The acquisition was not recorded, or was another thread's. */
    queue_hold(tracker, (struct hold){event.address, event.time_ns, event.time_ns,
                                      .stack = event.stack, .serial = thread->serial});
    if (g_hash_table_size(tracker->foreign_releases) < MAX_OPEN_HOLDS)
        g_hash_table_insert(tracker->foreign_releases, (void *)event.address,
                            (void *)event.time_ns);
}

void lock_tracker_add_event(struct lock_tracker *tracker, struct lock_thread *thread,
                            struct lock_event event)
{
    tracker->has_changed = true;
    thread->last_event_ns = event.time_ns;
    if (thread->is_waiting) {
        thread->wait.has_failed =
            event.site == GIVE_UP || event.address != thread->wait.begin.address;
        end_wait(tracker, thread, event.time_ns);
    }
    if (event.site <= WAIT_CONDITION) {
        thread->wait = (struct wait){event, .matched_ns = event.time_ns, .serial = thread->serial};
        thread->is_waiting = true;
    } else if (event.site <= ACQUIRE_WRITE) {
        acquire_lock(thread, event);
    } else if (event.site == RELEASE) {
        release_lock(tracker, thread, event);
    } else if (event.site == SIGNAL) {
        queue_hold(tracker, (struct hold){event.address, event.time_ns, event.time_ns,
                                          .stack = event.stack});
    }
}

void lock_tracker_end_thread(struct lock_tracker *tracker, uint32_t serial, uint64_t time_ns)
{
    struct lock_thread *thread = g_hash_table_lookup(tracker->threads, GUINT_TO_POINTER(serial));
    if (!thread)
        return;
    time_ns = MAX(time_ns, thread->last_event_ns);
    tracker->has_changed |= thread->is_waiting || thread->open_holds->len;
    thread->wait.is_unfinished = true;
    if (thread->is_waiting)
        end_wait(tracker, thread, time_ns);
    while (thread->open_holds->len)
        end_hold(tracker, thread, 0, time_ns, true);
    g_hash_table_remove(tracker->threads, GUINT_TO_POINTER(serial));
}

/* A plain mutex can be released on behalf of another thread. */
static void apply_foreign_releases(void *data, void *context)
{
    struct lock_thread *thread = data;
    struct lock_tracker *tracker = context;
    for (size_t i = thread->open_holds->len; i--;) {
        const struct hold *hold = get_hold(thread->open_holds, i);
        uint64_t time_ns =
            (uint64_t)g_hash_table_lookup(tracker->foreign_releases, (void *)hold->address);
        if (time_ns > hold->start_ns && hold->mode == WAIT_MUTEX)
            end_hold(tracker, thread, i, time_ns, false);
    }
}

static void add_open_rows(struct lock_tracker *tracker, struct lock_thread *thread,
                          const GArray *holds, uint64_t now_ns)
{
    GArray *rows = tracker->summary->open_rows;
    for (size_t i = 0; i < thread->open_holds->len; i++) {
        const struct hold *hold = get_hold(thread->open_holds, i);
        struct lock_row row = make_hold_row(hold, make_stats(hold->start_ns, 0, false));
        g_array_append_val(rows, row);
    }
    if (!thread->is_waiting)
        return;
    match_wait(&thread->wait, holds, now_ns);
    const struct hold *last = find_previous_hold(holds, thread->wait.begin.address, STILL_OPEN);
    uint32_t holder = last && last->end_ns == STILL_OPEN ? last->stack : LOCK_STACK_UNKNOWN;
    const struct lock_row wait_rows[] = {
        make_wait_row(&thread->wait, LOCK_ROW_WAITS, (struct share){}),
        make_wait_row(&thread->wait, LOCK_ROW_SHARES, (struct share){.holder = holder})};
    g_array_append_vals(rows, wait_rows, G_N_ELEMENTS(wait_rows));
}

/* Replaces the queue, which also frees its memory. */
static void discard_old_holds(struct lock_tracker *tracker, uint64_t now_ns)
{
    g_autoptr(GArray) old = tracker->holds;
    tracker->holds = g_array_new(FALSE, FALSE, sizeof(struct hold));
    tracker->min_hold_ns = 0;
    for (size_t i = 0; i < old->len; i++)
        if (get_hold(old, i)->end_ns + HOLD_OVERLAP_NS >= now_ns)
            g_array_append_vals(tracker->holds, get_hold(old, i), 1);
}

GBytes *lock_tracker_take_blob(struct lock_tracker *tracker, uint64_t now_ns)
{
    if (!tracker->has_changed)
        return NULL;
    g_autoptr(GList) threads = g_hash_table_get_values(tracker->threads);
    g_list_foreach(threads, apply_foreign_releases, tracker);
    g_hash_table_remove_all(tracker->foreign_releases);
    g_autoptr(GArray) holds = list_awaited_holds(tracker, threads);
    summarize_queued_waits(tracker, holds, now_ns);
    tracker->has_changed = tracker->waits->len;
    for (const GList *link = threads; link; link = link->next)
        add_open_rows(tracker, link->data, holds, now_ns);
    discard_old_holds(tracker, now_ns);
    return lock_summary_take_blob(tracker->summary);
}
