/* Rows of a result, sorted, limited and written as an aligned table, as JSON or as CSV. Rows
 * that need no sorting are written as they come, in constant memory.
 *
 *     static const struct table_column columns[] = {
 *         {"function", "Function", CELL_NAME, 0}, {"calls", "Calls", CELL_COUNT, WITH_BAR}, {}};
 *     struct table *table = table_new(&output, columns, &options, error);
 *     table_add(table, (struct cell[]){make_text_cell("main"), make_number_cell(1)});
 *     table_finish(table, error); */
#ifndef INSTR_CLI_OUTPUT_TABLE_H
#define INSTR_CLI_OUTPUT_TABLE_H

#include "cli/output/cell.h"
#include "cli/output/output.h"

/* An index in the `formats` of table.c. A format needs a constant only if code refers to it. */
enum table_format : unsigned { FORMAT_TABLE, FORMAT_JSON, FORMAT_CSV };

enum {
    WITH_BAR = 1 << 0,      /* one column at most */
    OPTIONAL = 1 << 1,      /* left out, last first, of a table that is too wide */
    IF_VARIED = 1 << 2,     /* left out of a table in which all rows have the same value */
    SIGNED_CHANGE = 1 << 3, /* shown with its sign, and sorted by its size */
    LAST_IN_CSV = 1 << 4, /* follows the other columns there, so that their positions are stable */
    SHORTENED_LAST = 1 << 5, /* text that is cut only after the optional columns are left out */
    NUMERALS = 1 << 7,       /* text that is aligned like a number, and never shortened */
};

/* A table leaves out columns that have no title or no values. */
struct table_column {
    const char *key; /* in JSON and CSV; null ends a list of columns */
    const char *title;
    enum cell_type type;
    unsigned flags;
};

/* If `add` is set, it gets the rows, sorted and limited, and they are not written. */
struct row_sink {
    void (*add)(const struct table_column *columns, const struct cell *cells, void *data);
    void *data;
};

struct table_options {
    enum table_format format;
    /* Null for the order of arrival. Else keys or titles between commas, where "_ns" may be left
     * off and ":asc" or ":desc" added. */
    const char *sort;
    uint64_t limit;          /* 0 for none */
    uint64_t origin_ns;      /* of CELL_TIME */
    bool json_lines;         /* the objects of FORMAT_JSON are in no array */
    bool omits_csv_heading;  /* the rows continue an earlier table */
    bool has_unlimited_sort; /* else at most TABLE_MAX_SORTED */
    struct row_sink diversion;
};

enum { TABLE_MAX_SORTED = 250000 }; /* rows that sorting may hold */

/* Appends the name of each format to `names`. */
void list_table_formats(GStrvBuilder *names);
bool parse_table_format(const char *name, enum table_format *format);

/* `output` and `columns` must outlive the table. Fails if `options->sort` names an unknown column.
 */
struct table *table_new(struct output *output, const struct table_column *columns,
                        const struct table_options *options, GError **error);
/* Copies a cell per column. Returns false once further rows would be discarded. */
bool table_add(struct table *table, const struct cell *cells);
/* Writes the unsorted rows that wait for the columns to be measured. False if writing has failed.
 */
bool table_flush(struct table *table);
/* Returns the number of rows added, including those beyond the limit. */
uint64_t table_get_row_count(const struct table *table);
/* Whether a row that has been written has a cell with `is_estimate`. */
bool table_has_estimates(const struct table *table);
/* Writes what remains. Fails if there were too many rows to sort. */
bool table_finish(struct table *table, GError **error);
void table_free(struct table *table);
typedef struct table Table;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Table, table_free)

/* A sort order, for callers that sort rows before adding them. Free it with g_free. */
struct row_order *row_order_new(const struct table_column *columns, const char *sort,
                                GError **error);
bool row_order_has_column(const struct row_order *order, size_t column);
int row_order_compare(const struct row_order *order, const struct cell *a, const struct cell *b);

#endif
