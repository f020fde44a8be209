/* counts: how often each kind of site was reached, by function, line or opportunity. */
#include "cli/framework/query.h"
#include "schema/analysis/counts/site_groups.h"

static const char *const grouping_names[] = {"function", "line", "opportunity", NULL};

static const struct table_column columns[] = {
    {"count", "Count", CELL_COUNT, WITH_BAR},
    {"flops", "Flops", CELL_COUNT, 0},
    {"sites", "Sites", CELL_COUNT, OPTIONAL},
    {"opportunity", "Of", CELL_TEXT, 0},
    {"function", "Function", CELL_NAME, 0},
    {"file", "Source", CELL_PATH, 0},
    {"line", NULL, CELL_ID, 0},
    {},
};

static char *by;

static bool run_counts(struct query *query, GError **error)
{
    int grouping = parse_choice("--by", by, grouping_names, error);
    if (grouping < 0 ||
        !query_create_table(query, columns, "count,opportunity,file,line,function", error))
        return false;
    uint64_t total_flops;
    g_autoptr(GHashTable) groups =
        count_site_groups(query->selection, query->catalog, grouping, &total_flops);
    GHashTableIter rows;
    g_hash_table_iter_init(&rows, groups);
    for (struct site_group *group; g_hash_table_iter_next(&rows, (void **)&group, NULL);)
        table_add(
            query->table,
            (struct cell[]){
                make_number_cell(group->count), make_optional_cell(total_flops, group->flops),
                make_number_cell(group->sites), make_text_cell(group->opportunity),
                make_text_cell(group->function ? query_get_function_name(query, group->function)
                                               : NULL),
                make_location_cell(group->file, group->line), make_nonzero_cell(group->line)});
    g_autofree char *flops = format_number(CELL_COUNT, total_flops);
    if (total_flops)
        trace_add_note(query->trace, "%s floating-point operations in all", flops);
    return true;
}

const struct command counts_command = {
    .name = "counts",
    .summary = "How often calls, blocks, accesses and operations ran, with flops",
    .example = "counts --by line --sort flops",
    .options = (const GOptionEntry[]){{"by", 0, 0, G_OPTION_ARG_FILENAME, &by,
                                       "Rows per function, line or opportunity", "WHAT"},
                                      {}},
    .default_limit = 30,
    .ignores = OPTION_WINDOW | OPTION_DEPTH | OPTION_MIN_DURATION | OPTION_EXCLUDE,
    .event_kind = EVENT_NONE,
    .flags = READS_SUMMARIES | SORTS_ALL_ROWS,
    .run = run_counts,
};
