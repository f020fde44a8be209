/* memory: reads, writes and bytes by line, function or object, and the working set over time. */
#include "cli/framework/memory_options.h"
#include "cli/framework/memory_rows.h"
#include "schema/analysis/memory/access_counts.h"
#include "schema/analysis/memory/working_set.h"

static const struct table_column columns[] = {
    {"accesses", "Accesses", CELL_COUNT, WITH_BAR},
    {"reads", "Reads", CELL_COUNT, 0},
    {"writes", "Writes", CELL_COUNT, 0},
    {"read_bytes", "Read", CELL_BYTES, 0},
    {"written_bytes", "Written", CELL_BYTES, 0},
    GROUP_COLUMNS,
    {},
};

static const struct table_column step_columns[] = {
    {"time_ns", "Time", CELL_TIME, 0},   {"working_set_bytes", "Working set", CELL_BYTES, WITH_BAR},
    {"new_bytes", "New", CELL_BYTES, 0}, {"reads", "Reads", CELL_COUNT, 0},
    {"writes", "Writes", CELL_COUNT, 0}, {},
};

static char *by, *step;

static bool write_timeline(struct query *query, GError **error)
{
    struct steps steps;
    unsigned shift;
    query->limit = query->options->limit;
    if (by)
        return fail(error, "--by is not for 'memory timeline'");
    if (!parse_step_option(&steps, find_recorded_window(query->selection), step, error) ||
        !parse_line_size_option(&shift, error) ||
        !query_create_table(query, step_columns, NULL, error))
        return false;
    g_autofree struct working_set *sets = g_new0(struct working_set, steps.count);
    if (!steps.count ||
        !measure_working_sets(query->selection, query->catalog, &steps, shift, sets))
        return true;
    for (uint32_t i = 0; i < steps.count; i++)
        table_add(query->table, (struct cell[]){make_number_cell(get_step_start(&steps, i)),
                                                make_number_cell(sets[i].lines << shift),
                                                make_number_cell(sets[i].new_lines << shift),
                                                make_number_cell(sets[i].reads),
                                                make_number_cell(sets[i].writes)});
    return true;
}

static bool run_memory(struct query *query, GError **error)
{
    if (*query->arguments)
        return parse_choice("memory", *query->arguments, (const char *[]){"timeline", NULL},
                            error) == 0 &&
               write_timeline(query, error);
    if (step)
        return fail(error, "--step is for 'memory timeline'");
    int grouping = parse_choice("--by", by, grouping_names, error);
    if (grouping < 0 ||
        !query_create_table(query, columns, "accesses,file,line,object,function", error))
        return false;
    g_autoptr(AccessTable) table =
        access_table_read(query->selection, query->catalog, grouping == BY_OBJECT, NULL);
    access_table_group(table, query->catalog, grouping);
    for (size_t i = 0; i < table->rows->len; i++) {
        const struct access_row *row = &g_array_index(table->rows, struct access_row, i);
        const struct access_counts *counts = &row->counts;
        g_autofree char *object = row->origin ? format_origin(row->origin) : NULL;
        table_add(query->table,
                  (struct cell[]){make_number_cell(counts->reads + counts->writes),
                                  make_number_cell(counts->reads), make_number_cell(counts->writes),
                                  make_number_cell(counts->read_bytes),
                                  make_number_cell(counts->written_bytes),
                                  GROUP_CELLS(query, row, object)});
    }
    return true;
}

const struct command memory_command = {
    .name = "memory",
    .arguments = "[timeline]",
    .max_arguments = 1,
    .summary = "Reads and writes by line, function or object; the working set over time",
    .example = "memory --by object",
    .options = (const GOptionEntry[]){GROUPING_OPTION(by), STEP_OPTION(step), LINE_SIZE_OPTION, {}},
    .default_limit = 30,
    .ignores = OPTION_DEPTH | OPTION_MIN_DURATION,
    REQUIRES_ACCESSES,
    .run = run_memory,
};
