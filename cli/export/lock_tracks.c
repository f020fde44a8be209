#include "cli/export/lock_tracks.h"

#include "schema/analysis/locks/lock_waits.h"

struct lock_tracks {
    struct track_writer *writer;
    GHashTable *by_thread; /* struct thread -> struct track */
    uint64_t flow_count;
};

/* The words for the items of a wait. */
struct wait_terms {
    const char *category, *holder, *holder_tid, *release, *acquisition;
};

static const struct wait_terms lock_terms = {"lock", "holder", "holder_tid", "release", "acquire"};
static const struct wait_terms condition_terms = {"condition", "signaller", "signaller_tid",
                                                  "signal", "wake"};

static const struct track *get_lock_track(struct lock_tracks *tracks, const struct thread *thread)
{
    if (!g_hash_table_contains(tracks->by_thread, thread)) {
        struct track track = add_track_beside_thread(tracks->writer, thread, "lock waits");
        g_hash_table_insert(tracks->by_thread, (void *)thread, g_memdup2(&track, sizeof track));
    }
    return g_hash_table_lookup(tracks->by_thread, thread);
}

/* Adds the arrow from the release to the end of `wait`, if both are in the selection. */
static void add_flow(struct lock_tracks *tracks, const struct wait *wait, const char *lock,
                     const struct wait_terms *terms)
{
    struct track_writer *writer = tracks->writer;
    uint64_t end_ns = wait->start_ns + wait->ns;
    if (!selection_has_thread(writer->query->selection, wait->release.thread) ||
        !window_contains_time(writer->window, wait->release.time_ns) ||
        !window_contains_time(writer->window, end_ns))
        return;
    struct item item = {
        ITEM_INSTANT,
        get_lock_track(tracks, wait->release.thread),
        terms->release,
        terms->category,
        .arguments = &(struct item_argument){"lock", .text = lock},
        .argument_count = 1,
        .flow_end = FLOW_SOURCE,
        .flow_id = ++tracks->flow_count,
    };
    add_item(writer, item, wait->release.time_ns);
    item.track = get_lock_track(tracks, wait->thread);
    item.name = terms->acquisition;
    item.flow_end = FLOW_TARGET;
    add_item(writer, item, end_ns);
}

static void add_wait(const struct wait *wait, const struct wait_cause *cause, void *data)
{
    static const char *const outcomes[] = {[WAIT_SUCCEEDED] = "succeeded",
                                           [WAIT_FAILED] = "gave up",
                                           [WAIT_UNFINISHED] = "unfinished"};
    struct lock_tracks *tracks = data;
    /* Stores from before thread states keep their timelines. */
    if (!wait->ns || !wait->has_states)
        return;
    const struct wait_terms *terms = wait->mode == WAIT_CONDITION ? &condition_terms : &lock_terms;
    g_autofree char *lock = g_utf8_make_valid(cause->lock, -1);
    g_autofree char *holder = cause->holder ? g_utf8_make_valid(cause->holder, -1) : NULL;
    g_autofree char *name = g_strconcat("wait for ", lock, NULL);
    const struct item_argument arguments[] = {
        {"lock", .text = lock},
        {"kind", .text = get_wait_mode_name(wait->mode)},
        {"outcome", .text = outcomes[wait->end]},
        {terms->holder, .text = holder},
        {terms->holder_tid, .number = holder ? cause->holder_thread->tid : 0},
        {"holds", .number = wait->hold_count},
    };
    struct item item = {ITEM_BEGIN, get_lock_track(tracks, wait->thread), name,
                        .category = terms->category};
    add_item(tracks->writer, item, wait->start_ns);
    item.kind = ITEM_END;
    item.arguments = arguments;
    /* An unknown holder omits the last three, and no recorded hold the last. */
    item.argument_count = G_N_ELEMENTS(arguments) - (holder ? !wait->hold_count : 3);
    add_item(tracks->writer, item, wait->start_ns + wait->ns);
    add_flow(tracks, wait, lock, terms);
}

void add_lock_tracks(struct track_writer *writer)
{
    g_autoptr(GHashTable) by_thread = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    for_each_lock_wait(query_get_scope(writer->query), add_wait,
                       &(struct lock_tracks){writer, .by_thread = by_thread});
}
