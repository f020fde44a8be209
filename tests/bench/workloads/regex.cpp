// Searches made-up text with std::regex, SIZE times. Held out: nothing is tuned on it.
#include "size.h"

#include <cstdio>
#include <map>
#include <regex>

int main(int argc, char **argv)
try {
    std::string text;
    for (int i = 0; i < 300; i++)
        text +=
            "node" + std::to_string(i * 37 % 101) + " sent " + std::to_string(i * i) + " bytes; ";
    const std::regex pattern(R"(([a-z]+\d+) (sent|lost) (\d+))");
    std::map<std::string, long> totals;
    for (long round = parse_argument(argc, argv, 1); round > 0; round--)
        for (std::sregex_iterator match(text.begin(), text.end(), pattern), end; match != end;
             ++match)
            totals[(*match)[1]] += std::stol((*match)[3]);
    std::printf("%zu %ld\n", totals.size(), totals["node0"]);
} catch (...) {
    return EXIT_FAILURE;
}
