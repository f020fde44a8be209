#include "cli/output/cell.h"

#include "cli/output/append.h"
#include "cli/output/quoting.h"
#include "common/units.h"

#include <inttypes.h>
#include <math.h>

static bool is_floating_point_cell(enum cell_type type)
{
    return type == CELL_REAL || type == CELL_PERCENT;
}

double cell_to_double(enum cell_type type, struct cell cell)
{
    return is_floating_point_cell(type) ? cell.real : (double)cell.number;
}

int cell_compare(enum cell_type type, struct cell a, struct cell b)
{
    if (cell_is_text(type))
        return strcmp(a.text, b.text);
    if (is_floating_point_cell(type))
        return (a.real > b.real) - (a.real < b.real);
    return (a.number > b.number) - (a.number < b.number);
}

/* Appends at least `min_digits` digits, with `separator` between thousands unless it is 0. printf
 * would take most of the time of a listing.
 */
static void append_digits(GString *out, uint64_t number, int min_digits, char separator)
{
    char text[32], *end = text + sizeof text, *cursor = end;
    for (; number >= 1000; number /= 1000) {
        unsigned group = number % 1000;
        *--cursor = '0' + group % 10;
        *--cursor = '0' + group / 10 % 10;
        *--cursor = '0' + group / 100;
        if (separator)
            *--cursor = separator;
    }
    for (unsigned rest = number; rest || end - cursor < min_digits; rest /= 10)
        *--cursor = '0' + rest % 10;
    append_bytes(out, cursor, end - cursor);
}

/* Appends the sign of a negative number, and returns its absolute value. */
static uint64_t append_sign(GString *out, int64_t number)
{
    if (number >= 0)
        return number;
    g_string_append_c(out, '-');
    return -(uint64_t)number;
}

static void append_integer(GString *out, int64_t number, char separator)
{
    append_digits(out, append_sign(out, number), 1, separator);
}

/* Appends three significant digits, in a unit that parse_duration accepts. */
static void append_duration(GString *out, int64_t ns)
{
    static const struct {
        const char *name;
        double ns, limit;
    } units[] = {{"ns", 1, 999.5},  {"us", 1e3, 999.5},   {"ms", 1e6, 999.5},
                 {"s", 1e9, 999.5}, {"min", 60e9, 179.5}, {"h", 3600e9, INFINITY}};
    size_t unit = 0;
    while (fabs((double)ns) / units[unit].ns >= units[unit].limit)
        unit++;
    double amount = (double)ns / units[unit].ns;
    int decimals = !unit || fabs(amount) >= 99.95 ? 0 : fabs(amount) >= 9.995 ? 1 : 2;
    g_string_append_printf(out, "%.*f %s", decimals, amount, units[unit].name);
}

static void append_time(GString *out, int64_t ns)
{
    uint64_t magnitude = append_sign(out, ns);
    append_digits(out, magnitude / NS_PER_SECOND, 1, 0);
    append_digits(g_string_append_c(out, '.'), magnitude % NS_PER_SECOND, 9, 0);
    g_string_append_c(out, 's');
}

static void append_date(GString *out, int64_t ns)
{
    g_autoptr(GDateTime) date = g_date_time_new_from_unix_local(ns / (int64_t)NS_PER_SECOND);
    g_autofree char *text = g_date_time_format(date, "%F %T");
    g_string_append(out, text);
}

static void append_size(GString *out, int64_t bytes)
{
    g_autofree char *size = g_format_size_full(append_sign(out, bytes), G_FORMAT_SIZE_IEC_UNITS);
    g_autofree char *plain = g_str_to_ascii(size, "C"); /* GLib's space is a no-break one */
    append_text(out, plain);
}

void cell_append_formatted(GString *out, enum cell_type type, struct cell cell, uint64_t origin_ns)
{
    if (!cell.present)
        return;
    if (cell.is_estimate || cell.has_estimated_states)
        g_string_append_c(out, '~');
    switch (type) {
    case CELL_TEXT:
    case CELL_NAME:
    case CELL_JSON:
        append_printable(out, cell.text);
        break;
    case CELL_PATH:
        append_printable(out, cell.text);
        if (cell.line)
            append_integer(g_string_append_c(out, ':'), cell.line, 0);
        break;
    case CELL_REAL:
        g_string_append_printf(out, "%.10g", cell.real);
        break;
    case CELL_PERCENT:
        g_string_append_printf(out, "%.1f%%", cell.real);
        break;
    case CELL_COUNT:
    case CELL_ID:
        append_integer(out, cell.number, type == CELL_COUNT ? ',' : 0);
        break;
    case CELL_DURATION:
        append_duration(out, cell.number);
        break;
    case CELL_BYTES:
        append_size(out, cell.number);
        break;
    case CELL_FLAG:
        g_string_append(out, cell.number ? "yes" : "");
        break;
    case CELL_ADDRESS:
        g_string_append_printf(out, "0x%" PRIx64, (uint64_t)cell.number);
        break;
    case CELL_TIME:
        append_time(out, (int64_t)((uint64_t)cell.number - origin_ns));
        break;
    case CELL_DATE:
        append_date(out, cell.number);
        break;
    }
}

/* Returns a printf format with 15 digits if those represent `real` exactly, or else 17. */
static const char *get_real_format(double real)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    g_ascii_formatd(text, sizeof text, "%.15g", real);
    return g_ascii_strtod(text, NULL) == real ? "%.15g" : "%.17g";
}

void cell_append_csv(GString *out, enum cell_type type, struct cell cell)
{
    if (!cell.present)
        return;
    if (cell_is_text(type))
        append_csv_field(out, cell.text);
    else if (is_floating_point_cell(type))
        g_string_append_printf(out, type == CELL_REAL ? get_real_format(cell.real) : "%.3f",
                               cell.real);
    else if (type == CELL_FLAG)
        g_string_append(out, cell.number ? "true" : "false");
    else if (type == CELL_ADDRESS)
        cell_append_formatted(out, type, cell, 0);
    else
        append_integer(out, cell.number, 0);
}

void cell_append_json(GString *out, enum cell_type type, struct cell cell)
{
    if (!cell.present || (is_floating_point_cell(type) && !isfinite(cell.real)))
        append_text(out, "null");
    else if (type == CELL_JSON)
        append_text(out, cell.text);
    else if (cell_is_text(type))
        append_json_string(out, cell.text);
    else if (type == CELL_ADDRESS)
        g_string_append_printf(out, "\"0x%" PRIx64 "\"", (uint64_t)cell.number);
    else
        cell_append_csv(out, type, cell);
}

char *format_estimate(enum cell_type type, int64_t number, bool is_estimate)
{
    GString *text = g_string_new(NULL);
    cell_append_formatted(text, type, make_estimate_cell(number, is_estimate), 0);
    return g_string_free(text, FALSE);
}

char *format_number(enum cell_type type, int64_t number)
{
    return format_estimate(type, number, false);
}
