// A correct program for which clang emits assumes that are false when taken as tests.
#include <cstdio>
#include <cstdlib>
#include <malloc.h>
#include <string>

static volatile size_t no_alignment = 0;

int main()
{
    void *block = memalign(no_alignment, 48);
    try {
        std::stoi("x");
    } catch (const std::exception &error) { // its vtable is in a shared library
        std::printf("%s %d\n", error.what(), block != nullptr);
    }
    std::free(block);
}
