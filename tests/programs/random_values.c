/* Stores incompressible values until its stdin ends. Built with the preset `values`, it is the
 * cheapest way to fill the writer's queue. */
#include <poll.h>
#include <stdint.h>

enum { VALUE_COUNT = 1 << 14 };

static volatile uint64_t values[VALUE_COUNT];

int main(void)
{
    uint64_t state = 1;
    struct pollfd input = {.events = POLLIN};
    while (!poll(&input, 1, 0))
        for (int i = 0; i < VALUE_COUNT; i++) {
            state = (state ^ state >> 29) * UINT64_C(0x9e3779b97f4a7c15) + 1;
            values[state >> 50] = state;
        }
    return 0;
}
