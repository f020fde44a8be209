// Work and allocations behind std:: templates and allocator wrappers, for --exclude.
#include <algorithm>
#include <cstdlib>
#include <thread>

static int numbers[] = {5, 3, 8, 1, 9, 2, 7, 4};
void *volatile leaked;

[[gnu::always_inline]] inline void *checked_malloc(size_t size)
{
    return malloc(size);
}

[[gnu::noinline]] void *xmalloc(size_t size)
{
    return checked_malloc(size);
}

void make_node()
{
    leaked = xmalloc(24);
}

void make_table()
{
    leaked = checked_malloc(400); // the inlined wrapper's call
    leaked = xmalloc(1000);
}

bool is_less(int left, int right)
{
    return left < right;
}

// Its name has "std::" in its return type, template argument and parameter, and is not in std.
template <typename T> std::size_t sort_numbers(T)
{
    std::sort(numbers, numbers + 8, is_less);
    return 8;
}

void run_worker()
{
    sort_numbers(std::less<int>());
}

int main()
{
    make_node();
    make_table();
    std::thread(run_worker).join();
}
