/* Walks over arrays, whose misses depend on the order. */
#include <stdio.h>

enum { SIDE = 256, SMALL = 96, BLOCK = 16 };
#define KERNEL __attribute__((noinline))
#define ALIGNED _Alignas(4096)

ALIGNED long grid[SIDE][SIDE];
ALIGNED long a[SMALL][SMALL], b[SMALL][SMALL], c[SMALL][SMALL];

KERNEL void scan_rows(void)
{
    for (int row = 0; row < SIDE; row++)
        for (int column = 0; column < SIDE; column++)
            grid[row][column] = row + column;
}

KERNEL long scan_columns(void)
{
    long sum = 0;
    for (int column = 0; column < SIDE; column++)
        for (int row = 0; row < SIDE; row++)
            sum += grid[row][column];
    return sum;
}

KERNEL void multiply_matrices(void)
{
    for (int top = 0; top < SMALL; top += BLOCK)
        for (int middle = 0; middle < SMALL; middle += BLOCK)
            for (int left = 0; left < SMALL; left += BLOCK)
                for (int i = top; i < top + BLOCK; i++)
                    for (int k = middle; k < middle + BLOCK; k++)
                        for (int j = left; j < left + BLOCK; j++)
                            c[i][j] += a[i][k] * b[k][j];
}

int main(void)
{
    scan_rows();
    long sum = scan_columns();
    multiply_matrices();
    printf("%ld\n", sum + c[1][1]);
    return 0;
}
