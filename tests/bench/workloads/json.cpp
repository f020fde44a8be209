// C++ templates: parses and prints a made-up JSON document, SIZE times.
#include "size.h"

#include <cstdio>
#include <nlohmann/json.hpp>

int main(int argc, char **argv)
try {
    nlohmann::json orders;
    for (int i = 0; i < 500; i++)
        orders.push_back({{"id", i},
                          {"item", "part " + std::to_string(i * 31 % 97)},
                          {"sizes", {i * 0.25, i % 7, true}}});
    std::string text = orders.dump();
    size_t sum = 0;
    for (long round = parse_argument(argc, argv, 1); round > 0; round--)
        sum += nlohmann::json::parse(text).dump(2).size();
    std::printf("%zu\n", sum);
} catch (...) {
    return EXIT_FAILURE;
}
