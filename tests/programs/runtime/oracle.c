/* Counts what clang's own instrumentation reports, for a program linked with -no-pie. At exit it
 * writes lines of "call ADDRESS COUNT", "load SIZE COUNT" and "store SIZE COUNT" to stderr. */
#include <stdatomic.h>
#include <stdio.h>

enum { MAX_CODE = 4 << 20, MAX_SIZE = 16 };

extern char __executable_start[];
static atomic_long calls[MAX_CODE], loads[MAX_SIZE + 1], stores[MAX_SIZE + 1];

void __cyg_profile_func_enter(char *function, void *caller)
{
    (void)caller;
    calls[function - __executable_start]++;
}

void __cyg_profile_func_exit(char *function, void *caller)
{
    (void)function;
    (void)caller;
}

#define COUNT_ACCESSES(size)                                                                       \
    void __sanitizer_cov_load##size(void *address)                                                 \
    {                                                                                              \
        (void)address;                                                                             \
        loads[size]++;                                                                             \
    }                                                                                              \
    void __sanitizer_cov_store##size(void *address)                                                \
    {                                                                                              \
        (void)address;                                                                             \
        stores[size]++;                                                                            \
    }

COUNT_ACCESSES(1)
COUNT_ACCESSES(2)
COUNT_ACCESSES(4)
COUNT_ACCESSES(8)
COUNT_ACCESSES(16)

static void print_counts(const char *kind, const atomic_long *counts, size_t length, size_t first)
{
    for (size_t i = 0; i < length; i++)
        if (counts[i])
            fprintf(stderr, "%s %zu %ld\n", kind, first + i, counts[i]);
}

__attribute__((destructor(101))) static void print_all_counts(void)
{
    print_counts("call", calls, MAX_CODE, (size_t)__executable_start);
    print_counts("load", loads, MAX_SIZE + 1, 0);
    print_counts("store", stores, MAX_SIZE + 1, 0);
}
