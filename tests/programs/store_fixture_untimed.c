/* Makes untimed and counted calls for tests/fixtures/format-3.db. One call of `step` is slow. */
#include <unistd.h>

enum { CALL_COUNT = 1000000, SLOW_CALL = 900000, SLEEP_US = 20000 };

__attribute__((noinline)) static void step(int index)
{
    if (index == SLOW_CALL)
        usleep(SLEEP_US);
}

int main(void)
{
    for (int index = 0; index < CALL_COUNT; index++)
        step(index);
}
