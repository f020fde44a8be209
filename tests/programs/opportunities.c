/* Reaches every opportunity, with values that are the same in every run. */
#include <stdlib.h>
#include <string.h>

typedef short lanes __attribute__((vector_size(8)));

int total = -5;
const char word[] = "abcdefgh";

static double scale_value(float factor, int count)
{
    return -factor * (double)count;
}

static void exit_program(int status)
{
    exit(status);
}

int main(void)
{
    char copy[sizeof word];
    int expected = 0;
    lanes pair = {1, -2, 3, -4};
    __int128 wide = total;
    double (*indirect)(float, int) = scale_value;
    memcpy(copy, word, sizeof word);
    for (int i = 0; i < 3; i++) {
        char varying[i + 1];
        memset(varying, copy[i], i + 1);
        switch (varying[i] - 'a') {
        case 0:
            __atomic_fetch_add(&total, 5U / (i + 1), __ATOMIC_RELAXED);
            break;
        case 1:
            __atomic_compare_exchange_n(&total, &expected, 9, 0, __ATOMIC_ACQ_REL,
                                        __ATOMIC_ACQUIRE);
            break;
        default:
            pair += pair;
        }
    }
    if (indirect(1.5F, total) < 0 && wide * wide == 25 && pair[1] == -4)
        exit_program(0);
    return 1;
}
