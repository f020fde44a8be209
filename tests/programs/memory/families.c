/* Every way for C to get a block, directly and through libc. Those that go to `leak_block` leak. */
#define _GNU_SOURCE
#include <malloc.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *volatile sink;

static void *escape_block(void *block)
{
    return sink = block;
}

static void leak_block(void *block)
{
    escape_block(block);
}

static __attribute__((noinline)) void grow_block(void)
{
    char *block = NULL;
    for (size_t size = 1000; size <= 64000; size *= 2)
        block = escape_block(realloc(block, size));
    free(block);
}

int main(int argc, char **argv)
{
    (void)argc;
    void *aligned = NULL;
    char *text = NULL, *line = NULL;
    size_t capacity = 0;
    for (int i = 0; i < 100; i++)
        free(escape_block(malloc(i)));
    grow_block();
    leak_block(malloc(11));
    leak_block(calloc(3, 4));
    leak_block(reallocarray(escape_block(malloc(5)), 13, 1));
    leak_block(strdup("thirteen char"));
    leak_block(aligned_alloc(64, 128));
    free(escape_block(memalign(32, 70)));
    if (posix_memalign(&aligned, 16, 15) || asprintf(&text, "%d", 12345) < 0)
        return 1;
    leak_block(aligned);
    free(text);
    FILE *file = fopen(argv[0], "r");
    if (getdelim(&line, &capacity, 'E', file) < 0)
        return 1;
    leak_block(line);
    printf("%d\n", escape_block(malloc(SIZE_MAX / 4)) != NULL);
    return 0;
}
