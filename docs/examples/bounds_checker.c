/* Stops a one-threaded program at the first load or store outside the object that its address was
 * computed from: a global, a local variable or a block from malloc.
 *
 *     instr-cc --instr-hooks --instr-config=bounds_checker.json app.c bounds_checker.c -o app
 *
 * The search for an object runs once for each base pointer. An access only compares. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_OBJECTS = 4096, GLOBAL_KIND = 1 };

static struct object {
    uintptr_t start, end; /* both 0 in a free entry */
    long depth;           /* of the call whose local it is, or 0 */
} objects[MAX_OBJECTS], *used = objects;
static long depth;

/* If `objects` is full, accesses to the new object are not checked. */
static void add_object(const void *start, int64_t size, long owner)
{
    struct object *entry = objects;
    while (entry < used && entry->start)
        entry++;
    if (!start || !size || entry == objects + MAX_OBJECTS)
        return;
    used += entry == used;
    *entry = (struct object){(uintptr_t)start, (uintptr_t)start + size, owner};
}

static void check_access(void *pointer, const struct object *object, int64_t size,
                         const char *access_kind, const char *file, int32_t line)
{
    uintptr_t address_value = (uintptr_t)pointer;
    if (!object || (address_value >= object->start && address_value + size <= object->end))
        return;
    fprintf(stderr, "%s:%d: %s of %ld bytes at offset %ld of an object of %ld\n", file, line,
            access_kind, (long)size, (long)(address_value - object->start),
            (long)(object->end - object->start));
    exit(EXIT_FAILURE);
}

void __instrumentor_pre_global(void *address, int64_t declared_size, int8_t is_definition)
{
    add_object(address, is_definition ? declared_size : 0, 0);
}

void __instrumentor_pre_function(void)
{
    depth++;
}

void __instrumentor_post_function(void)
{
    for (struct object *entry = objects; entry < used; entry++)
        if (entry->depth == depth)
            *entry = (struct object){0};
    depth--;
}

/* A spare byte keeps the end of one local from being the start of the next. */
int64_t __instrumentor_pre_alloca(int64_t size)
{
    return size + 1;
}

/* Replacing an address, even with itself, makes the base pointer's hook run after this one. */
void *__instrumentor_post_alloca(void *address, int64_t size)
{
    add_object(address, size, depth);
    return address;
}

/* The first parameter of each of these functions is 8 bytes, after its 8-byte header. */
void __instrumentor_pre_call(__attribute__((unused)) char *callee_name, void *parameters)
{
    for (struct object *entry = objects; entry < used; entry++)
        if (entry->start == ((uintptr_t *)parameters)[1])
            *entry = (struct object){0};
}

int64_t __instrumentor_post_call(__attribute__((unused)) char *callee_name, int64_t return_value,
                                 void *parameters)
{
    add_object((void *)return_value, ((int64_t *)parameters)[1], 0);
    return return_value;
}

/* A pointer to the end of a global or a block may be the start of something else: no check. */
void *__instrumentor_post_base_pointer_info(void *base_pointer, int32_t base_pointer_kind)
{
    uintptr_t address_value = (uintptr_t)base_pointer;
    struct object *found = NULL;
    for (struct object *entry = objects; address_value && entry < used; entry++) {
        if (address_value < entry->start || address_value > entry->end)
            continue;
        if (address_value == entry->end && base_pointer_kind == GLOBAL_KIND)
            continue;
        if (address_value == entry->end && !entry->depth)
            return NULL;
        found = entry;
    }
    return found;
}

void __instrumentor_pre_load(void *pointer, void *base_pointer_info, int64_t value_size,
                             char *source_file, int32_t source_line)
{
    check_access(pointer, base_pointer_info, value_size, "load", source_file, source_line);
}

void __instrumentor_pre_store(void *pointer, void *base_pointer_info, int64_t value_size,
                              char *source_file, int32_t source_line)
{
    check_access(pointer, base_pointer_info, value_size, "store", source_file, source_line);
}
