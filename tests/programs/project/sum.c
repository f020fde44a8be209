/* The library of a project that every build system can build. */
#include "sum.h"

__attribute__((noinline)) static int compute_square(int value)
{
    return value * value;
}

int sum_of_squares(int count)
{
    int sum = 0;
    for (int i = 1; i <= count; i++)
        sum += compute_square(i);
    return sum;
}
