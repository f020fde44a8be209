/* cache: cache misses, from a simulation of the recorded accesses. */
#include "cli/framework/memory_options.h"
#include "cli/framework/memory_rows.h"
#include "schema/analysis/memory/access_counts.h"

static const struct table_column columns[] = {
    {"misses", "Misses", CELL_COUNT, WITH_BAR},
    {"miss_percent", "Rate", CELL_PERCENT, 0},
    {"last_misses", "Last level", CELL_COUNT, 0},
    {"lookups", "Lookups", CELL_COUNT, 0},
    GROUP_COLUMNS,
    {},
};

static char *by;

static void add_totals_note(struct query *query, const struct geometry *geometry,
                            const struct access_counts *sum)
{
    g_autofree char *model = format_geometry(geometry);
    g_autofree char *lookups = format_number(CELL_COUNT, sum->lookups.count);
    g_autofree char *first = format_number(CELL_COUNT, sum->lookups.misses[FIRST_LEVEL]);
    g_autofree char *last = format_number(CELL_COUNT, sum->lookups.misses[LAST_LEVEL]);
    trace_add_note(query->trace, "of %s lookups, %s miss the first level and %s the last (%s)",
                   lookups, first, last, model);
}

static bool run_cache(struct query *query, GError **error)
{
    struct geometry geometry;
    int grouping = parse_choice("--by", by, grouping_names, error);
    if (grouping < 0 || !parse_geometry_options(&geometry, error) ||
        !query_create_table(query, columns, "misses,lookups,file,line,object,function", error))
        return false;
    g_autoptr(AccessTable) table =
        access_table_read(query->selection, query->catalog, grouping == BY_OBJECT, &geometry);
    access_table_group(table, query->catalog, grouping);
    for (size_t i = 0; i < table->rows->len; i++) {
        const struct access_row *row = &g_array_index(table->rows, struct access_row, i);
        const struct access_counts *counts = &row->counts;
        g_autofree char *object = row->origin ? format_origin(row->origin) : NULL;
        table_add(query->table,
                  (struct cell[]){
                      make_number_cell(counts->lookups.misses[FIRST_LEVEL]),
                      make_percent_cell(counts->lookups.misses[FIRST_LEVEL], counts->lookups.count),
                      make_number_cell(counts->lookups.misses[LAST_LEVEL]),
                      make_number_cell(counts->lookups.count), GROUP_CELLS(query, row, object)});
    }
    if (table->rows->len)
        add_totals_note(query, &geometry, &table->sum);
    return true;
}

const struct command cache_command = {
    .name = "cache",
    .summary = "Misses in a cache of any size, by line, function or object",
    .example = "cache --size 64K --ways 4 --by object",
    .options = (const GOptionEntry[]){GROUPING_OPTION(by), GEOMETRY_OPTIONS, {}},
    .default_limit = 30,
    .ignores = OPTION_DEPTH | OPTION_MIN_DURATION,
    REQUIRES_ACCESSES,
    .run = run_cache,
};
