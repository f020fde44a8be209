/* Runs of accesses with no call between them. It prints a line, waits for one, and does as many
 * again. */
#include <stdio.h>

static volatile long a, b, c;

static void access_globals(void)
{
    for (int i = 0; i < 20000; i++) {
        a = b + c;
        if (i % 7 == 0)
            c = a + b + c;
    }
}

int main(void)
{
    access_globals();
    puts("halfway");
    fflush(stdout);
    getchar();
    access_globals();
    return 0;
}
