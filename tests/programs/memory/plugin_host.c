/* Usage: plugin_host LIBRARY DLOPEN_FLAGS. It leaks 1001 bytes. */
#include <dlfcn.h>
#include <stdlib.h>

static void *volatile last_block;

int main(int, char **arguments)
{
    void *library = dlopen(arguments[1], (int)strtol(arguments[2], NULL, 10));
    void *(*exchange_blocks)(void *, void *) = dlsym(library, "exchange_blocks");
    free(exchange_blocks(malloc(100), malloc(200)));
    last_block = malloc(1001);
}
