/* Breaks assumptions that are more than one signed comparison. */
#include <stddef.h>

__attribute__((nonnull, noinline)) int is_same_pointer(const int *a, const int *b)
{
    return a == b;
}

static volatile int negative = -4, five = 5, seven = 7;
static volatile unsigned large = 3000000000;

int main(void)
{
    int a = negative, b = five, c = seven;
    unsigned u = large;
    __builtin_assume(0 <= a && a < 10 && b); /* and */
    __builtin_assume(b < 0 || c < 0);        /* or */
    __builtin_assume(!c);                    /* not */
    __builtin_assume(u < 10);                /* unsigned */
    __builtin_assume((b < 0 || c < 0) && a); /* mixed */
#pragma clang diagnostic ignored "-Wnonnull"
    return !is_same_pointer(NULL, NULL);
}
