#include "cli/output/table.h"

#include "cli/output/append.h"
#include "cli/output/grid.h"
#include "cli/output/quoting.h"

#include <math.h>

/* Unsorted rows that a grid is measured by, before the rest stream through it. */
enum { SAMPLE_ROWS = 2000, MAX_SORT_KEYS = 16 };

struct row_order {
    const struct table_column *columns;
    size_t count;
    struct sort_key {
        size_t column;
        bool descending;
    } keys[MAX_SORT_KEYS];
};

static bool column_has_name(const struct table_column *column, const char *name)
{
    g_autofree char *with_unit = g_strconcat(name, "_ns", NULL);
    return g_str_equal(column->key, name) || g_str_equal(column->key, with_unit) ||
           (column->title && !g_ascii_strcasecmp(column->title, name));
}

static bool parse_sort_key(const struct table_column *columns, const char *text,
                           struct sort_key *key, GError **error)
{
    bool is_ascending = g_str_has_suffix(text, ":asc"),
         is_descending = g_str_has_suffix(text, ":desc");
    g_autofree char *name =
        is_ascending || is_descending ? g_strndup(text, strrchr(text, ':') - text) : g_strdup(text);
    g_autoptr(GString) column_keys = g_string_new(NULL);
    for (size_t i = 0; columns[i].key; i++) {
        if (column_has_name(&columns[i], name)) {
            bool is_quantity = !cell_is_text(columns[i].type) && columns[i].type < CELL_ID;
            *key = (struct sort_key){i, is_descending || (is_quantity && !is_ascending)};
            return true;
        }
        g_string_append_printf(column_keys, "%s%s", i ? ", " : "", columns[i].key);
    }
    return fail(error, "--sort: there is no column '%s', only %s", name, column_keys->str);
}

struct row_order *row_order_new(const struct table_column *columns, const char *sort,
                                GError **error)
{
    g_autofree struct row_order *order = g_new0(struct row_order, 1);
    order->columns = columns;
    g_auto(GStrv) names = g_strsplit(sort, ",", MAX_SORT_KEYS);
    for (; names[order->count]; order->count++)
        if (!parse_sort_key(columns, names[order->count], &order->keys[order->count], error))
            return NULL;
    return g_steal_pointer(&order);
}

bool row_order_has_column(const struct row_order *order, size_t column)
{
    for (size_t i = 0; i < order->count; i++)
        if (order->keys[i].column == column)
            return true;
    return false;
}

static int compare_cells(const struct table_column *column, struct cell a, struct cell b)
{
    if (!(column->flags & SIGNED_CHANGE))
        return cell_compare(column->type, a, b);
    return cell_compare(CELL_REAL, make_real_cell(fabs(cell_to_double(column->type, a))),
                        make_real_cell(fabs(cell_to_double(column->type, b))));
}

int row_order_compare(const struct row_order *order, const struct cell *a, const struct cell *b)
{
    for (size_t i = 0; i < order->count; i++) {
        size_t column = order->keys[i].column;
        if (a[column].present != b[column].present)
            return a[column].present ? -1 : 1;
        int sign =
            a[column].present ? compare_cells(&order->columns[column], a[column], b[column]) : 0;
        if (sign)
            return order->keys[i].descending ? -sign : sign;
    }
    return 0;
}

struct table {
    struct output *output;
    const struct table_column *columns;
    size_t width; /* in columns */
    struct table_options options;
    struct row_order *order;  /* or null */
    GPtrArray *pending_rows;  /* rows not yet written */
    GPtrArray *json_prefixes; /* GString: the text before each column's value */
    size_t *csv_columns;      /* the column of each CSV field */
    struct grid *grid;
    GString *line;
    uint64_t added_count, written;
    bool overflowed, has_estimates;
};

static void free_string(void *string)
{
    g_string_free(string, TRUE);
}

static size_t *list_csv_columns(const struct table_column *columns, size_t width)
{
    size_t *indexes = g_new(size_t, width + 1), count = 0;
    for (unsigned flag = 0; flag <= LAST_IN_CSV; flag += LAST_IN_CSV)
        for (size_t i = 0; i < width; i++)
            if ((columns[i].flags & LAST_IN_CSV) == flag)
                indexes[count++] = i;
    return indexes;
}

struct table *table_new(struct output *output, const struct table_column *columns,
                        const struct table_options *options, GError **error)
{
    g_autoptr(Table) table = g_new(struct table, 1);
    *table = (struct table){
        .output = output,
        .columns = columns,
        .options = *options,
        .pending_rows = g_ptr_array_new_with_free_func(g_free),
        .json_prefixes = g_ptr_array_new_with_free_func(free_string),
        .line = g_string_new(NULL),
    };
    for (; columns[table->width].key; table->width++) {
        GString *prefix = g_string_new(table->width ? ", " : "{");
        append_json_string(prefix, columns[table->width].key);
        g_ptr_array_add(table->json_prefixes, g_string_append(prefix, ": "));
    }
    table->csv_columns = list_csv_columns(columns, table->width);
    if (options->sort && !(table->order = row_order_new(columns, options->sort, error)))
        return NULL;
    return g_steal_pointer(&table);
}

void table_free(struct table *table)
{
    if (!table)
        return;
    g_free(table->order);
    g_ptr_array_unref(table->pending_rows);
    g_ptr_array_unref(table->json_prefixes);
    g_free(table->csv_columns);
    grid_free(table->grid);
    g_string_free(table->line, TRUE);
    g_free(table);
}

/* Returns a copy of `cells` and their strings, in one allocation. */
static struct cell *copy_row(const struct table *table, const struct cell *cells)
{
    size_t size = table->width * sizeof *cells;
    for (size_t i = 0; i < table->width; i++)
        if (cells[i].present && cell_is_text(table->columns[i].type))
            size += strlen(cells[i].text) + 1;
    struct cell *row = g_malloc(size);
    char *texts = (char *)(row + table->width);
    for (size_t i = 0; i < table->width; i++) {
        row[i] = cells[i];
        if (cells[i].present && cell_is_text(table->columns[i].type)) {
            row[i].text = texts;
            texts = g_stpcpy(texts, cells[i].text) + 1;
        }
    }
    return row;
}

static void append_csv_heading(const struct table *table, GString *line)
{
    for (size_t i = 0; i < table->width && !table->options.omits_csv_heading; i++) {
        append_csv_field(line, table->columns[table->csv_columns[i]].key);
        g_string_append_c(line, i + 1 < table->width ? ',' : '\n');
    }
}

static void append_csv_row(const struct table *table, GString *line, const struct cell *cells)
{
    if (!table->written)
        append_csv_heading(table, line);
    for (size_t i = 0; i < table->width; i++) {
        size_t column = table->csv_columns[i];
        cell_append_csv(line, table->columns[column].type, cells[column]);
        g_string_append_c(line, i + 1 < table->width ? ',' : '\n');
    }
}

/* Each row is a whole line, comma first, so that a reader of a live table need not wait. */
static void append_json_row(const struct table *table, GString *line, const struct cell *cells)
{
    if (!table->options.json_lines)
        g_string_append_c(line, table->written ? ',' : '[');
    for (size_t i = 0; i < table->width; i++) {
        const GString *prefix = table->json_prefixes->pdata[i];
        append_bytes(line, prefix->str, prefix->len);
        cell_append_json(line, table->columns[i].type, cells[i]);
    }
    append_text(line, "}\n");
}

static void append_csv_ending(const struct table *table, GString *line)
{
    if (!table->written)
        append_csv_heading(table, line);
}

static void append_json_ending(const struct table *table, GString *line)
{
    if (!table->options.json_lines)
        g_string_append(line, table->written ? "]\n" : "[]\n");
}

static void append_grid_row(const struct table *table, GString *line, const struct cell *cells)
{
    if (!table->written)
        grid_append_heading(table->grid, line);
    grid_append_row(table->grid, line, cells);
}

/* A new entry is accepted by --format and listed by --help for every command that makes a table. */
static const struct {
    const char *name;
    /* Also appends what precedes the first row, if `table->written` is 0. */
    void (*append_row)(const struct table *table, GString *line, const struct cell *cells);
    void (*append_ending)(const struct table *table, GString *line); /* may be null */
    bool needs_grid; /* rows are held until `table->grid` has measured the columns */
} formats[] = {
    [FORMAT_TABLE] = {"table", append_grid_row, NULL, true},
    [FORMAT_JSON] = {"json", append_json_row, append_json_ending, false},
    [FORMAT_CSV] = {"csv", append_csv_row, append_csv_ending, false},
};

void list_table_formats(GStrvBuilder *names)
{
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        g_strv_builder_add(names, formats[i].name);
}

bool parse_table_format(const char *name, enum table_format *format)
{
    for (unsigned i = 0; i < G_N_ELEMENTS(formats); i++) {
        if (g_str_equal(name, formats[i].name)) {
            *format = i;
            return true;
        }
    }
    return false;
}

static bool is_awaiting_grid(const struct table *table)
{
    return formats[table->options.format].needs_grid && !table->grid;
}

static bool write_row(struct table *table, const struct cell *cells)
{
    for (size_t i = 0; i < table->width; i++)
        table->has_estimates |= cells[i].is_estimate;
    const struct row_sink *diversion = &table->options.diversion;
    if (diversion->add) {
        diversion->add(table->columns, cells, diversion->data);
        return true;
    }
    GString *line = g_string_truncate(table->line, 0);
    formats[table->options.format].append_row(table, line, cells);
    table->written++;
    return output_write(table->output, line->str, line->len);
}

/* `has_more_rows`: rows may follow. */
static void write_pending_rows(struct table *table, bool has_more_rows)
{
    if (is_awaiting_grid(table) && table->pending_rows->len)
        table->grid = grid_new(table->columns, table->pending_rows, has_more_rows,
                               table->output->file, table->options.origin_ns);
    for (size_t i = 0;
         i < table->pending_rows->len && write_row(table, table->pending_rows->pdata[i]); i++)
        continue;
    g_ptr_array_set_size(table->pending_rows, 0);
}

static int compare_rows(const void *a, const void *b, void *order)
{
    return row_order_compare(order, *(struct cell *const *)a, *(struct cell *const *)b);
}

static void sort_and_trim(struct table *table)
{
    g_ptr_array_sort_with_data(table->pending_rows, compare_rows, table->order);
    if (table->options.limit && table->pending_rows->len > table->options.limit)
        g_ptr_array_set_size(table->pending_rows, table->options.limit);
}

static bool add_sorted(struct table *table, const struct cell *cells)
{
    uint64_t limit = table->options.limit;
    GPtrArray *pending_rows = table->pending_rows;
    bool trims = limit && limit <= TABLE_MAX_SORTED;
    uint64_t batch = limit + SAMPLE_ROWS + limit / 4;
    /* Once trimmed, the rows start with the best so far, in order. */
    if (trims && table->added_count > batch &&
        row_order_compare(table->order, cells, pending_rows->pdata[limit - 1]) >= 0)
        return true;
    g_ptr_array_add(pending_rows, copy_row(table, cells));
    if (trims && pending_rows->len == batch)
        sort_and_trim(table);
    table->overflowed =
        !trims && !table->options.has_unlimited_sort && pending_rows->len > TABLE_MAX_SORTED;
    return !table->overflowed;
}

bool table_add(struct table *table, const struct cell *cells)
{
    if (table->overflowed || table->output->failure)
        return false;
    table->added_count++;
    if (table->order)
        return add_sorted(table, cells);
    if (table->options.limit && table->added_count > table->options.limit)
        return false;
    if (!is_awaiting_grid(table))
        return write_row(table, cells);
    g_ptr_array_add(table->pending_rows, copy_row(table, cells));
    if (table->pending_rows->len == SAMPLE_ROWS)
        write_pending_rows(table, true);
    return !table->output->failure;
}

bool table_flush(struct table *table)
{
    if (!table->order)
        write_pending_rows(table, true);
    return output_flush(table->output);
}

uint64_t table_get_row_count(const struct table *table)
{
    return table->added_count;
}

bool table_has_estimates(const struct table *table)
{
    return table->has_estimates;
}

bool table_finish(struct table *table, GError **error)
{
    if (table->overflowed)
        return fail(error, "more than %d rows to sort: narrow the query, or give a smaller --limit",
                    TABLE_MAX_SORTED);
    if (table->order)
        sort_and_trim(table);
    write_pending_rows(table, false);
    GString *line = g_string_truncate(table->line, 0);
    if (formats[table->options.format].append_ending)
        formats[table->options.format].append_ending(table, line);
    output_write(table->output, line->str, line->len);
    return true;
}
