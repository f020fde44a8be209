/* A shared library that exchanges blocks with its host. It leaks 501 and 7 bytes. */
#include <stdlib.h>
#include <string.h>

static void *volatile last_block;
static void (*volatile free_function)(void *) = free;

void *exchange_blocks(void *first, void *second)
{
    free(first);
    free_function(second);
    last_block = malloc(501);
    last_block = strdup("leaked");
    last_block = malloc(502);
    return last_block;
}
