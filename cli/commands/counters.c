/* counters: the values that the program reported with instr_counter. */
#include "cli/framework/annotation_rows.h"
#include "schema/analysis/calls/annotation_totals.h"

static const struct table_column value_columns[] = {
    {"time_ns", "Time", CELL_TIME, 0},
    THREAD_COLUMNS,
    {"value", "Value", CELL_REAL, WITH_BAR},
    {"name", "Name", CELL_TEXT, 0},
    {"function", "Function", CELL_NAME, OPTIONAL},
    {},
};

static const struct table_column total_columns[] = {
    {"samples", "Samples", CELL_COUNT, 0},
    {"min", "Min", CELL_REAL, 0},
    {"mean", "Mean", CELL_REAL, 0},
    {"max", "Max", CELL_REAL, 0},
    {"last", "Last", CELL_REAL, 0},
    {"name", "Name", CELL_TEXT, 0},
    {},
};

static gboolean totals;

static bool add_value(const struct annotation *sample, void *data)
{
    struct query *query = data;
    return !sample->selected ||
           table_add(query->table,
                     (struct cell[]){make_number_cell(sample->time_ns),
                                     THREAD_CELLS(sample->thread), make_real_cell(sample->value),
                                     make_text_cell(sample->name),
                                     ANNOTATION_FUNCTION_CELL(query, sample->function)});
}

static bool add_to_counter(const struct annotation *sample, void *counters)
{
    if (!sample->selected)
        return true;
    counter_totals_add(counters, sample->name, sample->value);
    return g_hash_table_size(counters) <= TABLE_MAX_SORTED;
}

static void add_total(void *name, void *data, void *table)
{
    const struct counter_total *counter = data;
    table_add(table,
              (struct cell[]){make_number_cell(counter->samples), make_real_cell(counter->min),
                              make_real_cell(counter->sum / (double)counter->samples),
                              make_real_cell(counter->max), make_real_cell(counter->last),
                              make_text_cell(name)});
}

static bool run_counters(struct query *query, GError **error)
{
    struct window window = query->selection->window;
    if (!query_create_table(query, totals ? total_columns : value_columns, totals ? "name" : NULL,
                            error))
        return false;
    if (!totals) {
        query_for_each_annotation(query, window, EVENT_COUNTER, add_value, query);
        return true;
    }
    g_autoptr(GHashTable) counters = counter_totals_new();
    query_for_each_annotation(query, window, EVENT_COUNTER, add_to_counter, counters);
    if (g_hash_table_size(counters) > TABLE_MAX_SORTED)
        return fail(error, "counters have over %d names: narrow the query", TABLE_MAX_SORTED);
    g_hash_table_foreach(counters, add_total, query->table);
    return true;
}

const struct command counters_command = {
    .name = "counters",
    .arguments = "[NAME]",
    .max_arguments = 1,
    .summary = "The values that the program reported with instr_counter",
    .example = "counters queue_length --from -10s",
    .options = (const GOptionEntry[]){{"totals", 0, 0, G_OPTION_ARG_NONE, &totals,
                                       "A row per name, not per value", NULL},
                                      {}},
    .default_limit = 1000,
    .ignores = OPTION_MIN_DURATION,
    .event_kind = EVENT_NONE,
    .run = run_counters,
};
