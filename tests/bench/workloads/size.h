/* Every workload takes its size as its first argument. */
#ifndef INSTR_BENCH_SIZE_H
#define INSTR_BENCH_SIZE_H

#include <stdlib.h>

static inline long parse_argument(int argc, char **argv, int position)
{
    return argc > position ? strtol(argv[position], NULL, 10) : 1;
}

#endif
