/* Dense arithmetic: multiplies two matrices, a row per call, SIZE times. */
#include "size.h"

#include <stdio.h>

enum { N = 200 };
static double a[N][N], b[N][N], product[N][N];

__attribute__((noinline)) static void multiply_row(int i)
{
    for (int k = 0; k < N; k++)
        for (int j = 0; j < N; j++)
            product[i][j] += a[i][k] * b[k][j];
}

int main(int argc, char **argv)
{
    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++)
            b[j][i] = a[i][j] = (i * j) % 7;
    for (long row = 0; row < N * parse_argument(argc, argv, 1); row++)
        multiply_row((int)(row % N));
    printf("%.0f\n", product[N - 1][N - 2]);
    return 0;
}
