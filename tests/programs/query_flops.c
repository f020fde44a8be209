/* Makes 2 * 1,024 floating-point operations in compute_axpy and 3 * 100 in normalize_value,
 * at any optimization level.
 */
#include <stdio.h>

enum { SIZE = 1024 };
float x[SIZE], y[SIZE];
volatile double value = 2;

__attribute__((noinline)) static void compute_axpy(float a)
{
    for (int i = 0; i < SIZE; i++)
        y[i] += a * x[i];
}

__attribute__((noinline)) static void normalize_value(void)
{
    for (int i = 0; i < 100; i++)
        value = (value - 0.5) / (value + 3);
}

int main(void)
{
    compute_axpy((float)value);
    normalize_value();
    printf("%g\n", y[0]);
    return 0;
}
