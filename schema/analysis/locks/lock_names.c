#include "schema/analysis/locks/lock_names.h"

#include "common/demangle/demangle.h"
#include "schema/analysis/memory/replay.h"

#include <inttypes.h>

struct lock_names {
    const struct selection *selection;
    struct catalog *catalog;
    bool has_heap_events;
    /* Created on first use. */
    struct memory_sites *memory_sites;
    struct globals *globals;
    struct replay *heap_replay;
};

struct lock_names *lock_names_new(const struct selection *selection, struct catalog *catalog)
{
    struct lock_names *names = g_new(struct lock_names, 1);
    *names = (struct lock_names){
        selection, catalog, .has_heap_events = catalog_has_event_kind(catalog, EVENT_ALLOCATE)};
    return names;
}

void lock_names_free(struct lock_names *names)
{
    if (!names)
        return;
    replay_free(names->heap_replay);
    globals_free(names->globals);
    memory_sites_free(names->memory_sites);
    g_free(names);
}

static const struct global *find_global(struct lock_names *names, struct lock_id lock)
{
    if (!names->globals) {
        names->memory_sites = memory_sites_new(names->selection, names->catalog);
        names->globals = globals_read(names->memory_sites);
    }
    return globals_find(names->globals, lock.process, lock.address);
}

struct lock_id lock_names_identify(struct lock_names *names, struct thread *thread,
                                   uint64_t address, uint64_t time_ns)
{
    struct lock_id lock = {thread->process, address, NULL};
    if (!names->has_heap_events || find_global(names, lock))
        return lock;
    if (!names->heap_replay)
        names->heap_replay = replay_accesses(names->selection, names->catalog, WITH_OBJECTS);
    replay_skip_to(names->heap_replay, time_ns + 1);
    struct objects *objects = names->heap_replay->objects;
    const struct object *object = objects_search(objects, objects_enter(objects, thread), address);
    lock.heap_origin = object->origin->kind == ORIGIN_HEAP ? object->origin : NULL;
    return lock;
}

struct lock_id lock_names_get_site(struct lock_names *names, struct lock_id lock)
{
    const struct global *global = find_global(names, lock);
    lock.address = global ? global->address : lock.heap_origin ? 0 : lock.address;
    return lock;
}

char *format_lock_name(struct lock_names *names, struct lock_id lock)
{
    const struct global *global = find_global(names, lock);
    if (!global)
        return g_strdup_printf("0x%" PRIx64, lock.address);
    g_autofree char *name = demangle(global->symbol);
    uint64_t offset = lock.address - global->address;
    return offset ? g_strdup_printf("%s+%" PRIu64, name, offset) : g_steal_pointer(&name);
}

char *format_lock_label(struct lock_names *names, struct lock_id lock)
{
    g_autofree char *name = format_lock_name(names, lock);
    return g_strjoin(" from ", name, lock.heap_origin ? lock.heap_origin->name : NULL, NULL);
}

char *format_lock_site(struct lock_names *names, struct lock_id lock)
{
    if (lock.heap_origin)
        return g_strconcat("from ", lock.heap_origin->name, NULL);
    const struct global *global = find_global(names, lock);
    g_autofree char *name = global ? demangle(global->symbol) : NULL;
    return name ? g_strconcat("in ", name, NULL) : NULL;
}
