/* Satisfies its assumptions, or with an argument violates each that has a tag in a comment. */
#include <stdio.h>

static _Alignas(64) char bytes[256];
static char *volatile selected;

static inline int read_aligned(const char *p)
{
    const char *aligned = __builtin_assume_aligned(p, 64); /* aligned */
    return *aligned;
}

__attribute__((noinline)) int read_with_offset(const char *p)
{
    return *(const char *)__builtin_assume_aligned(p, 32, 8); /* skewed */
}

__attribute__((noinline)) int halve_value(int n)
{
    __builtin_assume(n >= 0); /* condition */
    return n / 2;
}

__attribute__((noinline, nonnull(2))) int is_set(int unused, const char *p)
{
    selected = (char *)p;
    return unused + (selected != NULL);
}

__attribute__((noinline, returns_nonnull)) char *get_selected(void)
{
    return selected;
}

int main(int argc, char **argv)
{
    (void)argv;
    int should_violate = argc > 1, sum = 0;
    for (int i = 0; i < 1000; i++) {
        selected = bytes + (should_violate && i % 10 == 0 ? 4 : 64);
        sum += read_aligned(selected);
        sum += read_aligned(selected);
    }
    selected = bytes + (should_violate ? 0 : 8);
    sum += read_with_offset(selected);
    sum += halve_value(should_violate ? -7 : 7);
    sum += is_set(0, should_violate ? NULL : bytes); /* argument */
    selected = get_selected();                       /* result */
    sum += selected != NULL;
    printf("%p %d\n", (void *)bytes, sum);
    return 0;
}
