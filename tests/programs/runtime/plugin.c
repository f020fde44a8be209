/* A library whose functions begin with NAME. Its destructor calls into it once more. */
#define JOIN(first, second) first##second
#define NAMED(name, suffix) JOIN(name, suffix)

__attribute__((noinline, destructor)) static void NAMED(NAME, _work)(void)
{
    __asm__ volatile("" ::: "memory");
}

void enter_library(void (*callback)(void))
{
    NAMED(NAME, _work)();
    callback();
}
