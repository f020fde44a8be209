/* One tiny function that is called all the time, and one that is not tiny. */
#include <unistd.h>

static unsigned mix_value(unsigned n)
{
    return n * 3 + 1;
}

static unsigned run_batch(unsigned n)
{
    for (int i = 0; i < 300000; i++)
        n = mix_value(n);
    usleep(100);
    return n;
}

int main(void)
{
    return run_batch(run_batch(1)) == 0;
}
