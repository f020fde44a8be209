/* The sample verifier plugin allows no hook in tick_isr. */
#include <stdio.h>

static volatile int ticks;

__attribute__((noinline)) void add_ticks(int n)
{
    ticks += n;
}

__attribute__((noinline)) int tick_isr(int n)
{
    for (int i = 0; i < n; i++)
        add_ticks(i);
    return ticks;
}

int main(int argc, char **argv)
{
    (void)argv;
    printf("%d\n", tick_isr(argc + 9));
    return 0;
}
