#include "cli/output/grid.h"

#include "cli/output/append.h"
#include "cli/output/quoting.h"
#include "cli/output/shorten.h"
#include "cli/output/terminal.h"

#include <math.h>

enum {
    GUTTER = 2,
    BAR_WIDTH = 10,
    MAX_NAME_WIDTH = 100,      /* also if the output is no terminal */
    PREFERRED_TEXT_WIDTH = 32, /* text columns shrink to this before optional columns are hidden */
    MIN_TEXT_WIDTH = 8,        /* text columns shrink to this after optional columns are hidden */
    RESERVED_NUMBER_WIDTH = 7, /* of a numeric column, if more rows may follow */
    MAX_INDENT = 24,           /* in levels; deeper rows show their depth as a number */
};

#define BOLD "\033[1m"
#define DIM "\033[2m"
#define RED "\033[31m"
#define GREEN "\033[32m"
#define CYAN "\033[36m"
#define PLAIN "\033[0m"

struct grid {
    const struct table_column *columns;
    size_t count;
    size_t *widths;        /* 0 for a column that is left out */
    size_t terminal_width; /* 0 if unknown */
    double bar_scale;      /* the value of a full bar; 0 for no bars */
    bool colour, unicode;
    uint64_t origin_ns;
    GString *text; /* of the current cell */
};

static bool is_text_column(const struct table_column *column)
{
    return cell_is_text(column->type) && !(column->flags & NUMERALS);
}

static void append_spaces(GString *out, size_t count)
{
    memset(append_uninitialized(out, count), ' ', count);
}

/* Leaves the cell in grid->text, fitted to `width` if it is text, and returns its width. */
static size_t render_cell(struct grid *grid, size_t column, struct cell cell, size_t width)
{
    enum cell_type type = grid->columns[column].type;
    GString *text = g_string_truncate(grid->text, 0);
    cell_append_formatted(text, type, cell, grid->origin_ns);
    if (cell.present && grid->columns[column].flags & SIGNED_CHANGE &&
        cell_to_double(type, cell) > 0)
        g_string_insert_c(text, cell.is_estimate, '+');
    size_t natural_width = get_text_width(text->str);
    if (!is_text_column(&grid->columns[column]) || !cell.present)
        return natural_width;
    if ((type == CELL_PATH || !cell.indent) && natural_width <= MIN(width, MAX_NAME_WIDTH))
        return natural_width;
    if (type == CELL_PATH) {
        shorten_path(text, width);
        return get_text_width(text->str);
    }
    char margin[2 * MAX_INDENT + 16];
    int levels = (int)MIN(MIN(cell.indent, MAX_INDENT), width / 4);
    size_t used = g_snprintf(margin, sizeof margin, "%*s", 2 * levels, "");
    if (cell.indent > (uint32_t)levels)
        used += g_snprintf(margin + used, sizeof margin - used, "[%u] ", cell.indent + 1);
    size_t available_width = MAX(width, used + 2) - used;
    if (type == CELL_NAME)
        shorten_name(text, MIN(available_width, MAX_NAME_WIDTH));
    else
        shorten_text(text, available_width);
    return get_text_width(g_string_prepend(text, margin)->str);
}

/* Leaves the column's title in grid->text, and returns its width. In SQL, a title is the user's
 * text. */
static size_t render_title(struct grid *grid, size_t column)
{
    append_printable(g_string_truncate(grid->text, 0), grid->columns[column].title);
    return get_text_width(grid->text->str);
}

static void measure_column(struct grid *grid, size_t index, const GPtrArray *rows,
                           bool has_more_rows)
{
    const struct table_column *column = &grid->columns[index];
    struct cell first = ((struct cell *)rows->pdata[0])[index];
    size_t width = has_more_rows && !is_text_column(column) ? RESERVED_NUMBER_WIDTH : has_more_rows;
    bool has_distinct_values = has_more_rows;
    for (size_t i = 0; i < rows->len; i++) {
        struct cell cell = ((struct cell *)rows->pdata[i])[index];
        size_t needed = render_cell(grid, index, cell, G_MAXINT);
        width = MAX(width, needed);
        has_distinct_values |= cell.present != first.present ||
                               (cell.present && cell_compare(column->type, cell, first));
        if (cell.present && column->flags & WITH_BAR)
            grid->bar_scale = fmax(grid->bar_scale, fabs(cell_to_double(column->type, cell)));
    }
    if (has_more_rows && column->type == CELL_NAME)
        width = MAX(width, PREFERRED_TEXT_WIDTH);
    size_t title_width = render_title(grid, index);
    if (width && (has_distinct_values || !(column->flags & IF_VARIED)))
        grid->widths[index] = MAX(width, title_width);
}

static size_t get_excess_width(const struct grid *grid)
{
    size_t total = grid->bar_scale ? BAR_WIDTH + 1 : 0;
    for (size_t i = 0; i < grid->count; i++)
        total += grid->widths[i] ? grid->widths[i] + GUTTER : 0;
    return MAX(total, grid->terminal_width + GUTTER) - grid->terminal_width - GUTTER;
}

/* Narrows the widest text, a column at a time, until the table fits or all are at `min_width`.
 * Paths say the least per character, so they count double. */
static void shrink_text_columns(struct grid *grid, size_t min_width, unsigned exempt_flags)
{
    for (size_t excess_width = get_excess_width(grid); excess_width; excess_width--) {
        size_t widest = 0, widest_weight = 0;
        for (size_t i = 0; i < grid->count; i++) {
            const struct table_column *column = &grid->columns[i];
            size_t factor = column->type == CELL_PATH ? 2 : 1, weight = factor * grid->widths[i];
            if (is_text_column(column) && !(column->flags & exempt_flags) &&
                weight > MAX(min_width, widest_weight) && grid->widths[i] > render_title(grid, i)) {
                widest = i;
                widest_weight = weight;
            }
        }
        if (!widest_weight)
            return;
        grid->widths[widest]--;
    }
}

static void fit_to_terminal(struct grid *grid)
{
    g_autofree size_t *natural_width = g_memdup2(grid->widths, grid->count * sizeof *natural_width);
    shrink_text_columns(grid, PREFERRED_TEXT_WIDTH, SHORTENED_LAST);
    for (size_t i = grid->count; i-- && get_excess_width(grid);)
        if (grid->columns[i].flags & OPTIONAL)
            grid->widths[i] = natural_width[i] = 0;
    if (get_excess_width(grid))
        grid->bar_scale = 0;
    memcpy(grid->widths, natural_width, grid->count * sizeof *natural_width);
    shrink_text_columns(grid, MIN_TEXT_WIDTH, 0);
}

struct grid *grid_new(const struct table_column *columns, const GPtrArray *rows, bool has_more_rows,
                      FILE *file, uint64_t origin_ns)
{
    struct grid *grid = g_new(struct grid, 1);
    *grid = (struct grid){
        .columns = columns,
        .terminal_width = get_terminal_width(file),
        .colour = terminal_has_colour(file),
        .unicode = g_get_charset(NULL),
        .origin_ns = origin_ns,
        .text = g_string_new(NULL),
    };
    while (columns[grid->count].key)
        grid->count++;
    grid->widths = g_new0(size_t, grid->count + 1);
    for (size_t i = 0; i < grid->count; i++)
        if (columns[i].title)
            measure_column(grid, i, rows, has_more_rows);
    if (grid->terminal_width)
        fit_to_terminal(grid);
    return grid;
}

void grid_free(struct grid *grid)
{
    if (!grid)
        return;
    g_free(grid->widths);
    g_string_free(grid->text, TRUE);
    g_free(grid);
}

static void append_styled(const struct grid *grid, GString *out, const char *text,
                          const char *style)
{
    if (grid->colour && style && *text)
        g_string_append_printf(out, "%s%s" PLAIN, style, text);
    else
        append_text(out, text);
}

static void append_bar(struct grid *grid, GString *out, double value)
{
    static const char *const eighths[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"};
    long left = lround(fmin(fabs(value) / grid->bar_scale, 1) * 8 * BAR_WIDTH);
    GString *bar = g_string_truncate(grid->text, 0);
    for (; left > 0; left -= 8)
        g_string_append(bar, grid->unicode ? eighths[MIN(left, 8)] : left >= 4 ? "#" : "");
    append_styled(grid, g_string_append_c(out, ' '), bar->str, CYAN);
    append_spaces(out, BAR_WIDTH - get_text_width(bar->str));
}

/* Appends grid->text, which is `width` wide, aligned in its column. */
static void append_cell(struct grid *grid, GString *out, size_t index, size_t width,
                        const char *style, double value)
{
    const struct table_column *column = &grid->columns[index];
    size_t padding = MAX(grid->widths[index], width) - width;
    bool left = is_text_column(column) || column->type == CELL_DATE;
    append_spaces(out, left ? 0 : padding);
    append_styled(grid, out, grid->text->str, style);
    append_spaces(out, left ? padding : 0);
    if (column->flags & WITH_BAR && grid->bar_scale)
        append_bar(grid, out, value);
    append_spaces(out, GUTTER);
}

static void end_line(GString *out)
{
    size_t length = out->len;
    while (length && out->str[length - 1] == ' ')
        length--;
    g_string_append_c(g_string_truncate(out, length), '\n');
}

void grid_append_heading(struct grid *grid, GString *out)
{
    for (size_t i = 0; i < grid->count; i++)
        if (grid->widths[i])
            append_cell(grid, out, i, render_title(grid, i), BOLD, 0);
    end_line(out);
}

void grid_append_row(struct grid *grid, GString *out, const struct cell *cells)
{
    for (size_t i = 0; i < grid->count; i++) {
        const struct table_column *column = &grid->columns[i];
        if (!grid->widths[i])
            continue;
        bool numeric = cells[i].present && !cell_is_text(column->type);
        double value = numeric ? cell_to_double(column->type, cells[i]) : 0;
        const char *style = column->type == CELL_PATH ? DIM : NULL;
        if (column->flags & SIGNED_CHANGE && value)
            style = value > 0 ? RED : GREEN;
        size_t width =
            render_cell(grid, i, cells[i], grid->terminal_width ? grid->widths[i] : G_MAXINT);
        /* The rows that the grid was measured by may have had no estimate. */
        if (cells[i].is_estimate && width == grid->widths[i] + 1)
            grid->widths[i] = width;
        append_cell(grid, out, i, width, style, value);
    }
    end_line(out);
}
