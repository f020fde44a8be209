/* Each line that says so runs that many times, given one argument. */
#include <stdio.h>

static int triple_value(int n)
{
    n *= 3;       /* runs 0 */
    return n + 1; /* runs 0 */
}

static int classify_number(int n)
{
    int kind = n % 3; /* runs 10 */
    if (kind == 0) {  /* runs 10 */
        puts("none"); /* runs 4 */
        kind = 7;     /* runs 4 */
    }
    if (n > 100)                /* runs 10 */
        kind = triple_value(n); /* runs 0 */
    return kind;                /* runs 10 */
}

int main(int argc, char **argv)
{
    (void)argv;
    int sum = 0; /* runs 1 */
    for (int i = 0; i < 5 * argc; i++)
        sum += classify_number(i); /* runs 10 */
    return sum == 0;               /* runs 1 */
}
