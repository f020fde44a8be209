/* A runtime that only counts calls, loads and stores. */
#include <stdio.h>

static unsigned long calls, loads, stores;

void __instrumentor_pre_function(void)
{
    calls++;
}

void __instrumentor_pre_load(void)
{
    loads++;
}

void __instrumentor_pre_store(void)
{
    stores++;
}

__attribute__((destructor)) static void print_counts(void)
{
    fprintf(stderr, "%lu calls, %lu loads, %lu stores\n", calls, loads, stores);
}
