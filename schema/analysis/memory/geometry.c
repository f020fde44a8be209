#include "schema/analysis/memory/geometry.h"

#include "common/units.h"

static char *read_property(int cache, const char *property)
{
    g_autofree char *path =
        g_strdup_printf("/sys/devices/system/cpu/cpu0/cache/index%d/%s", cache, property);
    char *text;
    return g_file_get_contents(path, &text, NULL, NULL) ? g_strchomp(text) : NULL;
}

/* The kernel lists the caches from the first level to the last. */
static char *read_level_property(enum cache_level level, const char *property)
{
    int found = -1;
    for (int cache = 0; found < 0 || level == LAST_LEVEL; cache++) {
        g_autofree char *type = read_property(cache, "type");
        if (!type)
            break;
        if (!g_str_equal(type, "Instruction"))
            found = cache;
    }
    return read_property(found, property);
}

static uint64_t read_level_number(enum cache_level level, const char *property)
{
    g_autofree char *text = read_level_property(level, property);
    uint64_t number;
    return text && parse_size(text, &number, NULL) ? number : 0;
}

bool is_line_size(uint64_t size)
{
    return size >= MIN_LINE_SIZE && size <= MAX_LINE_SIZE && !(size & (size - 1));
}

struct geometry read_machine_geometry(void)
{
    struct geometry geometry = {{32 << 10, 8 << 20}, {8, 16}, 6};
    uint64_t line_size = read_level_number(FIRST_LEVEL, "coherency_line_size");
    if (is_line_size(line_size))
        geometry.line_shift = g_bit_nth_lsf(line_size, -1);
    for (int level = 0; level < LEVEL_COUNT; level++) {
        uint64_t lines = read_level_number(level, "size") >> geometry.line_shift;
        uint64_t ways = read_level_number(level, "ways_of_associativity");
        if (ways && ways <= MIN(lines, MAX_WAYS) && lines <= MAX_LINES) {
            geometry.size[level] = lines / ways * ways << geometry.line_shift;
            geometry.ways[level] = ways;
        }
    }
    return geometry;
}
