// Blocks that C++ and its library make and free for each other. Those that go to `leak_block` leak.
#include <cstdio>
#include <map>
#include <memory>
#include <sstream>
#include <stdexcept>
#include <vector>

void *volatile sink;

struct alignas(128) Wide {
    char bytes[256];
};

static void leak_block(void *block)
{
    sink = block;
}

int main()
{
    std::map<int, std::string> names;
    for (int i = 0; i < 50; i++)
        names[i] = std::string(40, 'a').append(100 + i, 'b');
    std::ostringstream out;
    for (const auto &[number, name] : names)
        out << number << name;
    try {
        throw std::runtime_error(out.str());
    } catch (const std::exception &error) {
        std::printf("%c\n", *error.what());
    }
    auto wide = std::make_unique<Wide>();
    sink = wide.get();
    leak_block(new Wide);
    leak_block(new (std::nothrow) int[7]);
    leak_block(new char[0]);
    leak_block(new std::vector<long>(1000));
}
