#include "cli/framework/memory_options.h"

#include "cli/output/cell.h"
#include "common/units.h"

#include <inttypes.h>

enum { MAX_STEPS = 100000 };

struct geometry_options geometry_options;

static const char *const size_options[] = {"--size", "--last-size"};
static const char *const ways_options[] = {"--ways", "--last-ways"};

static bool parse_size_option(const char *option, const char *given, uint64_t *number,
                              GError **error)
{
    if (!given || parse_size(given, number, error))
        return true;
    g_prefix_error(error, "%s: ", option);
    return false;
}

bool parse_line_size_option(unsigned *line_shift, GError **error)
{
    uint64_t size = 1 << read_machine_geometry().line_shift;
    if (!parse_size_option("--line-size", geometry_options.line_size, &size, error))
        return false;
    if (!is_line_size(size))
        return fail(error, "--line-size: %" PRIu64 " is not a power of two from %d to %d", size,
                    MIN_LINE_SIZE, MAX_LINE_SIZE);
    *line_shift = g_bit_nth_lsf(size, -1);
    return true;
}

static bool choose_level(struct geometry *geometry, enum cache_level level, GError **error)
{
    const char *given_ways = geometry_options.ways[level];
    uint64_t size = geometry->size[level], ways = geometry->ways[level];
    if (!parse_size_option(size_options[level], geometry_options.size[level], &size, error) ||
        !parse_size_option(ways_options[level], given_ways, &ways, error))
        return false;
    uint64_t lines = size >> geometry->line_shift;
    if (!ways || ways > MAX_WAYS)
        return fail(error, "%s: %" PRIu64 " is outside the range 1 to %d", ways_options[level],
                    ways, MAX_WAYS);
    if (!lines || lines > MAX_LINES || lines << geometry->line_shift != size)
        return fail(error, "%s: %" PRIu64 " bytes are not from 1 to %d whole lines",
                    size_options[level], size, MAX_LINES);
    /* The default associativity may not divide the given size: reduce it until it does. */
    while (!given_ways && lines % ways)
        ways--;
    if (lines % ways)
        return fail(error, "%s: %" PRIu64 " lines do not make sets of %" PRIu64,
                    ways_options[level], lines, ways);
    geometry->size[level] = size;
    geometry->ways[level] = ways;
    return true;
}

bool parse_geometry_options(struct geometry *geometry, GError **error)
{
    *geometry = read_machine_geometry();
    return parse_line_size_option(&geometry->line_shift, error) &&
           choose_level(geometry, FIRST_LEVEL, error) && choose_level(geometry, LAST_LEVEL, error);
}

char *format_geometry(const struct geometry *geometry)
{
    g_autofree char *first = format_number(CELL_BYTES, geometry->size[FIRST_LEVEL]);
    g_autofree char *last = format_number(CELL_BYTES, geometry->size[LAST_LEVEL]);
    return g_strdup_printf("%s %" PRIu64 "-way, then %s %" PRIu64 "-way, with %d-byte lines", first,
                           geometry->ways[FIRST_LEVEL], last, geometry->ways[LAST_LEVEL],
                           1 << geometry->line_shift);
}

bool parse_step_option(struct steps *steps, struct window window, const char *step, GError **error)
{
    uint64_t step_ns = choose_step_ns(window);
    if (step && !parse_duration(step, &step_ns, error))
        return false;
    if (!step_ns || (window.to_ns - window.from_ns) / step_ns >= MAX_STEPS)
        return fail(error, "--step: %s would give over %d rows", step, MAX_STEPS);
    *steps = divide_window(window, step_ns);
    return true;
}
