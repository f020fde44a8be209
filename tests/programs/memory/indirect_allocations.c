/* Calls the allocator through function pointers, and from code that is not instrumented. Compiled
 * once with UNINSTRUMENTED and once without. Only the blocks of odd sizes leak. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *allocate_block(size_t size);
void *resize_block(void *block, size_t size);
void free_block(void *block);

#ifdef UNINSTRUMENTED
void *allocate_block(size_t size)
{
    return calloc(1, size);
}

void *resize_block(void *block, size_t size)
{
    return realloc(block, size);
}

void free_block(void *block)
{
    free(block);
}
#else
static void *(*volatile malloc_pointer)(size_t) = malloc;
static void (*volatile free_pointer)(void *) = free;
static void *volatile leaked_block;

/* Weak, so that they do not extract the allocator from its archive. */
__attribute__((weak)) void mallctl(void), tc_version(void);

int main(void)
{
    free_pointer(malloc(7002));
    free_block(malloc(7004));
    free(allocate_block(7006));
    free_pointer(resize_block(malloc(7008), 7010));
    leaked_block = malloc_pointer(7001);
    leaked_block = allocate_block(7003);
    static char text[7012];
    free_pointer(strdup(memset(text, 'x', sizeof text - 1)));
    puts(mallctl ? "jemalloc" : tc_version ? "tcmalloc_minimal" : "libc");
}
#endif
