#include "common/units.h"

#include <math.h>

struct unit {
    const char *name;
    double factor;
};

static const struct unit duration_units[] = {
    {"ns", 1},     {"us", 1e3},   {"µs", 1e3},    {"ms", 1e6},     {"s", 1e9}, {"m", 60e9},
    {"min", 60e9}, {"h", 3600e9}, {"d", 86400e9}, {"w", 604800e9}, {},
};

static const struct unit size_units[] = {
    {"", 1},       {"B", 1},        {"K", 0x1p10},   {"KiB", 0x1p10}, {"KB", 1e3},
    {"M", 0x1p20}, {"MiB", 0x1p20}, {"MB", 1e6},     {"G", 0x1p30},   {"GiB", 0x1p30},
    {"GB", 1e9},   {"T", 0x1p40},   {"TiB", 0x1p40}, {"TB", 1e12},    {},
};

static bool parse_quantity(const char *text, const struct unit *unit, uint64_t *quantity)
{
    if (!g_ascii_isdigit(*text) && *text != '.')
        return false;
    char *rest;
    double number = g_ascii_strtod(text, &rest);
    if (rest == text)
        return false;
    while (*rest == ' ')
        rest++;
    for (; unit->name; unit++) {
        bool is_unit_match = !g_ascii_strcasecmp(rest, unit->name) || (number == 0 && !*rest);
        if (is_unit_match && number * unit->factor < 0x1p63) {
            *quantity = (uint64_t)(number * unit->factor * 2 + 1) / 2;
            return true;
        }
    }
    return false;
}

bool parse_duration(const char *text, uint64_t *ns, GError **error)
{
    return parse_quantity(text, duration_units, ns) ||
           fail(error, "'%s' is not a duration such as 250us, 10ms, 5s, 30m, 12h or 7d", text);
}

bool parse_size(const char *text, uint64_t *bytes, GError **error)
{
    return parse_quantity(text, size_units, bytes) ||
           fail(error, "'%s' is not a size such as 512K, 100M or 2G", text);
}

bool parse_percentage(const char *text, double *fraction)
{
    char *unit;
    *fraction = g_ascii_strtod(text, &unit) / 100;
    return unit != text && *fraction >= 0 && isfinite(*fraction) &&
           g_str_equal(unit + strspn(unit, " "), "%");
}
