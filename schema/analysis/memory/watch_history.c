#include "schema/analysis/memory/watch_history.h"

#include "schema/analysis/base/scope.h"
#include "schema/analysis/memory/objects.h"

/* Upper bounds on the times of the hits so far: `latest_ns` over all threads, which `thread`
 * reached, and `others_ns` over all threads but `thread`. */
struct time_bounds {
    const struct thread *thread;
    uint64_t latest_ns, others_ns;
};

struct watch {
    const struct selection *selection;
    const struct watch_request *request;
    struct stacks *stacks;
    struct objects *objects;
    GHashTable *bounds_by_process; /* by process, over the reported hits */
    struct time_bounds all_bounds; /* over all hits */
    /* A hit is reported after the next one is read, which may reveal the value that it wrote. */
    struct hit pending;
    char *pending_object;
    bool is_pending_in_order;
};

/* Adds `hit` to `bounds`. Returns whether it certainly followed all hits that were added before. */
static bool extend_time_bounds(struct time_bounds *bounds, const struct hit *hit)
{
    bool is_same_thread = bounds->thread == hit->thread;
    bool in_order = hit->access.time_ns > (is_same_thread ? bounds->others_ns : bounds->latest_ns);
    uint64_t until_ns = hit->until_ns ? hit->until_ns + CLOCK_SLACK_NS : UINT64_MAX;
    if (is_same_thread)
        bounds->latest_ns = MAX(bounds->latest_ns, until_ns);
    else if (until_ns > bounds->latest_ns)
        *bounds = (struct time_bounds){hit->thread, until_ns, bounds->latest_ns};
    else
        bounds->others_ns = MAX(bounds->others_ns, until_ns);
    return in_order;
}

static bool is_hit_selected(const struct watch *watch, const struct hit *hit)
{
    const struct selection *selection = watch->selection;
    return (hit->access.mode & (watch->request->includes_reads ? READS | WRITES : WRITES)) &&
           window_contains_time(selection->window, hit->access.time_ns) &&
           selection_has_thread(selection, hit->thread) && stack_is_selected(hit->stack, selection);
}

/* Reports the pending hit, if it is selected. Returns false to stop. */
static bool report_pending_hit(struct watch *watch)
{
    const struct hit *hit = &watch->pending;
    if (!watch->pending_object)
        return true;
    struct time_bounds *bounds =
        g_hash_table_lookup(watch->bounds_by_process, hit->thread->process);
    if (!bounds)
        g_hash_table_insert(watch->bounds_by_process, hit->thread->process,
                            bounds = g_new0(struct time_bounds, 1));
    bool in_order = extend_time_bounds(bounds, hit);
    g_autofree char *object = g_steal_pointer(&watch->pending_object);
    return watch->request->visit(&(struct watched_access){hit, object, in_order, watch->stacks},
                                 watch->request->data);
}

/* Whether the value that `adjacent` accessed covers all watched bytes of `hit`. */
static bool covers_access(const struct hit *adjacent, const struct hit *hit)
{
    const struct access *inner = &adjacent->access, *outer = &hit->access;
    return adjacent->thread->process == hit->thread->process &&
           adjacent->watched.start == hit->watched.start &&
           adjacent->watched.size == hit->watched.size && inner->address >= outer->address &&
           inner->address + inner->size <= outer->address + outer->size;
}

static void infer_values(struct hit *earlier, struct hit *later)
{
    struct access_values *first = &earlier->values, *second = &later->values;
    if (!first->after && second->before && covers_access(later, earlier))
        first->after = g_strconcat("~", second->before, NULL);
    else if (first->after && !second->before && covers_access(earlier, later))
        second->before = g_strconcat("~", first->after, NULL);
}

/* Takes ownership of `hit`. Returns false to stop. */
static bool handle_access(struct watch *watch, struct hit hit)
{
    bool in_order = extend_time_bounds(&watch->all_bounds, &hit);
    if (in_order && watch->is_pending_in_order)
        infer_values(&watch->pending, &hit);
    bool should_continue = report_pending_hit(watch);
    hit_clear(&watch->pending);
    watch->pending = hit;
    watch->is_pending_in_order = in_order;
    if (should_continue && is_hit_selected(watch, &hit)) {
        struct space *space = objects_enter(watch->objects, hit.thread);
        watch->pending_object = format_object_address(
            objects_search(watch->objects, space, hit.watched.start), hit.watched.start);
    }
    return should_continue;
}

static void handle_allocation(struct watch *watch, const struct hit *hit)
{
    struct heap_listener listener = objects_get_listener(watch->objects);
    listener.on_allocate(&(struct block){.address = hit->access.address,
                                         .size = hit->access.size,
                                         .thread = hit->thread,
                                         .stack = hit->stack},
                         listener.data);
    watch->is_pending_in_order = false; /* infer no values across an allocation */
}

static int compare_start_times(const void *left, const void *right)
{
    const struct thread *a = *(void *const *)left, *b = *(void *const *)right;
    return (a->started_ns > b->started_ns) - (a->started_ns < b->started_ns);
}

static void list_hits(struct watch *watch, struct watch_scan *scan)
{
    const struct selection *selection = watch->selection;
    /* A thread can write to the stack of one that has no hits of its own. */
    g_autoptr(Selection) whole = widen_to_processes(selection);
    g_ptr_array_sort(whole->threads, compare_start_times);
    size_t started = 0;
    bool should_continue = true;
    for (struct hit hit; should_continue && watch_scan_next(scan, &hit);) {
        for (struct thread **threads = (struct thread **)whole->threads->pdata;
             started < whole->threads->len && threads[started]->started_ns <= hit.access.time_ns;)
            objects_enter(watch->objects, threads[started++]);
        if (hit.access.mode)
            should_continue = handle_access(watch, hit);
        else
            handle_allocation(watch, &hit);
    }
    report_pending_hit(watch);
    hit_clear(&watch->pending);
}

bool for_each_watched_access(const struct selection *selection, struct catalog *catalog,
                             const struct watch_request *request, GError **error)
{
    g_autoptr(MemorySites) memory_sites = memory_sites_new(selection, catalog);
    g_autoptr(Stacks) stacks = stacks_new(catalog);
    g_autoptr(Objects) objects = objects_new(catalog, stacks, globals_read(memory_sites));
    g_auto(Target) target = {};
    if (!target_parse(&target, request->target, request->size, selection, objects->globals, error))
        return false;
    g_autoptr(WatchScan) scan =
        watch_scan_new(memory_sites, stacks, &target, request->includes_reads);
    g_autoptr(GHashTable) bounds_by_process = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    struct watch watch = {selection, request, stacks, objects,
                          .bounds_by_process = bounds_by_process};
    list_hits(&watch, scan);
    return true;
}
