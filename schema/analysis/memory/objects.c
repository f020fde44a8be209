#include "schema/analysis/memory/objects.h"
#include "common/demangle/demangle.h"

#include <inttypes.h>

enum {
    STACK_SIZE = 8 << 20, /* only a stack's top is recorded; this is the usual limit */
    GAP_COUNT = 8,
};

struct space {
    GTree *objects; /* globals and live blocks, which do not overlap, by start */
    GTree *threads; /* by stack_top; of threads that reuse a stack, the latest */
    /* Recently queried ranges between objects, each inside one stack or outside all. */
    struct object gaps[GAP_COUNT];
    unsigned next_gap;
};

static int compare_addresses(const void *left, const void *right)
{
    return ((uintptr_t)left > (uintptr_t)right) - ((uintptr_t)left < (uintptr_t)right);
}

static void free_space(void *data)
{
    struct space *space = data;
    g_tree_unref(space->objects);
    g_tree_unref(space->threads);
    g_free(space);
}

static void free_origin(void *data)
{
    g_free(((struct origin *)data)->name);
    g_free(data);
}

/* Takes ownership of `name`. */
static struct origin *get_origin(struct objects *objects, enum origin_kind kind, char *name,
                                 struct source_location location)
{
    char *key = g_strdup_printf("%d:%s:%s", kind, location.file ? location.file : "", name);
    struct origin *origin = g_hash_table_lookup(objects->origins_by_name, key);
    if (origin) {
        g_free(key);
        g_free(name);
        return origin;
    }
    origin = g_new(struct origin, 1);
    *origin = (struct origin){kind, objects->origins->len, name, .location = location};
    g_ptr_array_add(objects->origins, origin);
    g_hash_table_insert(objects->origins_by_name, key, origin);
    return origin;
}

struct objects *objects_new(struct catalog *catalog, struct stacks *stacks, struct globals *globals)
{
    struct objects *objects = g_new0(struct objects, 1);
    objects->origins = g_ptr_array_new_with_free_func(free_origin);
    objects->catalog = catalog;
    objects->stacks = stacks;
    objects->globals = globals;
    objects->spaces = g_hash_table_new_full(NULL, NULL, NULL, free_space);
    objects->origins_by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    objects->origins_by_stack = g_hash_table_new(NULL, NULL);
    objects->pool = g_ptr_array_new_with_free_func(g_free);
    objects->unused = g_ptr_array_new();
    get_origin(objects, ORIGIN_OTHER, g_strdup("other memory"), (struct source_location){0});
    return objects;
}

void objects_free(struct objects *objects)
{
    if (!objects)
        return;
    g_ptr_array_unref(objects->origins);
    globals_free(objects->globals);
    g_hash_table_unref(objects->spaces);
    g_hash_table_unref(objects->origins_by_name);
    g_hash_table_unref(objects->origins_by_stack);
    g_ptr_array_unref(objects->pool);
    g_ptr_array_unref(objects->unused);
    g_free(objects);
}

/* The last object that starts at or before the address, and the first after it. */
static void find_adjacent_objects(const struct space *space, uint64_t address,
                                  struct object **before, struct object **after)
{
    GTreeNode *next = g_tree_upper_bound(space->objects, (void *)address);
    GTreeNode *previous = next ? g_tree_node_previous(next) : g_tree_node_last(space->objects);
    *before = previous ? g_tree_node_value(previous) : NULL;
    *after = next ? g_tree_node_value(next) : NULL;
}

static void remove_object(struct objects *objects, struct object *object)
{
    g_tree_remove(object->space->objects, (void *)object->start);
    *object = (struct object){0};
    g_ptr_array_add(objects->unused, object);
}

static void invalidate_gaps(struct space *space, uint64_t start, uint64_t size)
{
    for (struct object *gap = space->gaps; gap < space->gaps + GAP_COUNT; gap++)
        if (start - gap->start < gap->size || gap->start - start < size)
            gap->size = 0;
}

/* Removes the objects that overlap `extent` first: their free was not recorded, or their library
 * was unloaded. */
static struct object *add_object(struct objects *objects, struct space *space, struct object extent)
{
    for (struct object *before, *after;;) {
        find_adjacent_objects(space, extent.start + extent.size - 1, &before, &after);
        if (!before || before->start + before->size <= extent.start)
            break;
        remove_object(objects, before);
    }
    invalidate_gaps(space, extent.start, extent.size);
    struct object *object;
    if (objects->unused->len)
        object = g_ptr_array_steal_index(objects->unused, objects->unused->len - 1);
    else
        g_ptr_array_add(objects->pool, object = g_new(struct object, 1));
    *object = extent;
    object->space = space;
    g_tree_insert(space->objects, (void *)object->start, object);
    return object;
}

static struct space *get_address_space(struct objects *objects, const struct process *process)
{
    struct space *space = g_hash_table_lookup(objects->spaces, process);
    if (space)
        return space;
    space = g_new(struct space, 1);
    *space = (struct space){.objects = g_tree_new(compare_addresses),
                            .threads = g_tree_new(compare_addresses)};
    g_hash_table_insert(objects->spaces, (void *)process, space);
    const GArray *globals = globals_get_list(objects->globals, process);
    /* The process's own globals are added last, to replace any that a fork relative loaded at the
     * same address. */
    for (int own = 0; own <= 1; own++) {
        for (size_t i = 0; i < globals->len; i++) {
            const struct global *global = &g_array_index(globals, struct global, i);
            if ((global->process == process) == own)
                add_object(objects, space,
                           (struct object){global->address, global->size,
                                           .origin = get_origin(objects, ORIGIN_GLOBAL,
                                                                demangle(global->symbol),
                                                                global->location)});
        }
    }
    return space;
}

struct space *objects_enter(struct objects *objects, struct thread *thread)
{
    struct space *space = get_address_space(objects, thread->process);
    const struct thread *known = g_tree_lookup(space->threads, (void *)thread->stack_top);
    if (!known || known->started_ns < thread->started_ns) {
        g_tree_insert(space->threads, (void *)thread->stack_top, thread);
        invalidate_gaps(space, thread->stack_top - STACK_SIZE, STACK_SIZE);
    }
    return space;
}

static void add_block(struct block *block, void *data)
{
    struct objects *objects = data;
    uint64_t size = MIN(block->size, ~block->address);
    if (!size)
        return;
    struct origin *origin = g_hash_table_lookup(objects->origins_by_stack, block->stack);
    if (!origin) {
        struct source_location location = stack_get_user_location(objects->stacks, block->stack);
        origin = get_origin(objects, ORIGIN_HEAP,
                            format_source_location(objects->catalog, location), location);
        g_hash_table_insert(objects->origins_by_stack, (void *)block->stack, origin);
    }
    origin->block_size = !origin->blocks++ || origin->block_size == size ? size : 0;
    block->user = add_object(objects, get_address_space(objects, block->thread->process),
                             (struct object){block->address, size, NULL, origin, block->serial});
}

static void remove_block(struct block *block, struct block_end, void *objects)
{
    struct object *object = block->user;
    if (object && object->block_serial == block->serial)
        remove_object(objects, object);
}

struct heap_listener objects_get_listener(struct objects *objects)
{
    return (struct heap_listener){add_block, remove_block, .data = objects};
}

static const struct object *add_gap(struct objects *objects, struct space *space, uint64_t address,
                                    uint64_t start, uint64_t end)
{
    struct origin *origin = objects->origins->pdata[0];
    GTreeNode *above = g_tree_upper_bound(space->threads, (void *)address);
    GTreeNode *below = above ? g_tree_node_previous(above) : g_tree_node_last(space->threads);
    if (below)
        start = MAX(start, (uint64_t)g_tree_node_key(below));
    if (above) {
        const struct thread *thread = g_tree_node_value(above);
        uint64_t bottom = thread->stack_top - MIN(thread->stack_top, STACK_SIZE);
        end = MIN(end, address < bottom ? bottom : thread->stack_top);
        if (address >= bottom) {
            start = MAX(start, bottom);
            origin = get_origin(objects, ORIGIN_STACK,
                                g_strdup_printf("stack of thread %" PRId64, thread->id),
                                (struct source_location){0});
        }
    }
    struct object *gap = &space->gaps[space->next_gap++ % GAP_COUNT];
    *gap = (struct object){start, end - start, space, origin, 0};
    return gap;
}

const struct object *objects_search(struct objects *objects, struct space *space, uint64_t address)
{
    const struct object **cached =
        &objects->address_cache[(address >> OBJECT_CACHE_SHIFT) % OBJECT_CACHE_SIZE];
    if (object_has_address(*cached, space, address))
        return *cached;
    for (int i = 0; i < GAP_COUNT; i++)
        if (object_has_address(&space->gaps[i], space, address))
            return &space->gaps[i];
    struct object *before, *after;
    find_adjacent_objects(space, address, &before, &after);
    if (object_has_address(before, space, address))
        return *cached = before;
    return add_gap(objects, space, address, before ? before->start + before->size : 0,
                   after ? after->start : UINT64_MAX);
}

const char *get_origin_kind_name(enum origin_kind kind)
{
    static const char *const names[] = {
        [ORIGIN_OTHER] = "other",
        [ORIGIN_GLOBAL] = "global",
        [ORIGIN_HEAP] = "heap",
        [ORIGIN_STACK] = "stack",
    };
    return names[kind];
}

char *format_origin(const struct origin *origin)
{
    if (origin->kind != ORIGIN_HEAP)
        return g_strdup(origin->name);
    if (!origin->block_size)
        return g_strconcat("blocks from ", origin->name, NULL);
    return g_strdup_printf("%" PRIu64 "-byte block%s from %s", origin->block_size,
                           origin->blocks == 1 ? "" : "s", origin->name);
}

char *format_object(const struct object *object)
{
    struct origin single_block = *object->origin;
    single_block.blocks = 1;
    single_block.block_size = object->size;
    return format_origin(&single_block);
}

char *format_object_address(const struct object *object, uint64_t address)
{
    g_autofree char *text = format_object(object);
    if (!object_has_start(object))
        return g_steal_pointer(&text);
    return g_strdup_printf("%s%s+%" PRIu64, text, object->origin->kind == ORIGIN_HEAP ? ", " : "",
                           address - object->start);
}
