// Binds a reference to null if it has an argument, in a call that can throw.
#include <cstdio>
#include <map>
#include <string>

__attribute__((noinline)) int &pass_reference(int &n, bool refuse)
{
    static std::map<int, int> none;
    return refuse ? none.at(0) : n;
}

int main(int argc, char **)
{
    std::map<std::string, int> counts{{"a", 1}, {"b", 2}};
    int *volatile p = argc > 1 ? nullptr : &counts["b"];
    // NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): the violated assumption
    const int *volatile q = &pass_reference(*p, argc > 2); /* reference */
    std::printf("%d\n", q ? *q : 0);
}
