/* Calls `store_cell` three times for each call of `store_cells`, a given number of times. */
#include <stdlib.h>

static volatile long cells[64];

__attribute__((noinline)) static void store_cell(long i)
{
    cells[i % 64] = i;
}

__attribute__((noinline)) static void store_cells(long i)
{
    store_cell(i);
    store_cell(i + 1);
    store_cell(i + 2);
}

int main(int argc, char **argv)
{
    for (long i = argc > 1 ? strtol(argv[1], NULL, 10) : 0; i > 0; i--)
        store_cells(i);
    return 0;
}
