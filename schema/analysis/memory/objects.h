/* Which global, heap block or stack an address is in, at one moment of a replay. */
#ifndef INSTR_SCHEMA_ANALYSIS_MEMORY_OBJECTS_H
#define INSTR_SCHEMA_ANALYSIS_MEMORY_OBJECTS_H

#include "schema/analysis/memory/globals.h"
#include "schema/analysis/memory/heap.h"

enum origin_kind { ORIGIN_OTHER, ORIGIN_GLOBAL, ORIGIN_HEAP, ORIGIN_STACK };

/* The unit that results are grouped by: a global, the blocks from one source line, or a thread's
 * stack. */
struct origin {
    enum origin_kind kind;
    uint32_t index;                  /* in objects.origins */
    char *name;                      /* for heap blocks, the allocating source line */
    struct source_location location; /* of the definition or the allocation */
    uint64_t blocks, block_size;     /* the size is 0 if they differ */
};

struct object {
    uint64_t start, size; /* the size is 0 while the struct is unused */
    const struct space *space;
    struct origin *origin;
    uint64_t block_serial;
};

enum { OBJECT_CACHE_SIZE = 1 << 16, OBJECT_CACHE_SHIFT = 4 };

struct objects {
    GPtrArray *origins;
    /* Caches of recent lookups. Stale entries are safe to read, since objects are pooled, never
     * freed. */
    const struct object *site_cache[OBJECT_CACHE_SIZE], *address_cache[OBJECT_CACHE_SIZE];
    struct catalog *catalog;
    struct stacks *stacks;
    struct globals *globals;
    GHashTable *spaces, *origins_by_name, *origins_by_stack;
    GPtrArray *pool, *unused;
};

/* Takes ownership of `globals`. */
struct objects *objects_new(struct catalog *catalog, struct stacks *stacks,
                            struct globals *globals);
void objects_free(struct objects *objects);
typedef struct objects Objects;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Objects, objects_free)

/* Registers the stack of `thread`, and returns the address space of its process. */
struct space *objects_enter(struct objects *objects, struct thread *thread);
/* Returns a listener that keeps the heap objects up to date. It uses each block's `user`. */
struct heap_listener objects_get_listener(struct objects *objects);

const struct object *objects_search(struct objects *objects, struct space *space, uint64_t address);

static inline bool object_has_address(const struct object *object, const struct space *space,
                                      uint64_t address)
{
    return object && address - object->start < object->size && object->space == space;
}

/* Whether `object->start` is a real start address, so that offsets from it are meaningful. */
static inline bool object_has_start(const struct object *object)
{
    return object->origin->kind == ORIGIN_GLOBAL || object->origin->kind == ORIGIN_HEAP;
}

/* Returns the object that `access` starts in, never null. Valid until the next call. */
static inline const struct object *objects_find(struct objects *objects, struct space *space,
                                                const struct access *access)
{
    const struct object **cached = &objects->site_cache[access->index % OBJECT_CACHE_SIZE];
    if (!object_has_address(*cached, space, access->address))
        *cached = objects_search(objects, space, access->address);
    return *cached;
}

/* "global", "heap", "stack" or "other". */
const char *get_origin_kind_name(enum origin_kind kind);
/* As "config" or "48-byte blocks from parse.c:120". The caller frees these. */
char *format_origin(const struct origin *origin);
/* As "config", "48-byte block from parse.c:120" or "stack of thread 3". */
char *format_object(const struct object *object);
/* As "config+8", "48-byte block from parse.c:120, +16" or "stack of thread 3". */
char *format_object_address(const struct object *object, uint64_t address);

#endif
