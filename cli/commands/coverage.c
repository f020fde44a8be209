/* coverage: what ran and what never did, by function, file or line, or as an lcov tracefile. */
#include "cli/export/lcov.h"
#include "cli/framework/notes.h"

#include <inttypes.h>

// clang-format off
#define LINE_COLUMNS                                                                               \
    {"lines_missed", "Missed", CELL_COUNT, WITH_BAR}, {"lines", "Lines", CELL_COUNT, 0},           \
    {"percent", "Covered", CELL_PERCENT, 0}
// clang-format on
#define LINE_CELLS(counts)                                                                         \
    make_number_cell((counts)->lines - (counts)->lines_run), make_number_cell((counts)->lines),    \
        make_percent_cell((counts)->lines_run, (counts)->lines)

static char *by;

static void add_functions(struct query *query, const struct coverage *coverage)
{
    for (size_t i = 0; i < coverage->functions->len; i++) {
        const struct function_coverage *entry = coverage->functions->pdata[i];
        table_add(query->table,
                  (struct cell[]){
                      LINE_CELLS(entry), make_number_cell(entry->blocks - entry->blocks_run),
                      make_number_cell(entry->blocks),
                      make_optional_cell(entry->calls || !entry->ran, entry->calls),
                      make_number_cell(!entry->ran), FUNCTION_CELLS(query, entry->function, 0)});
    }
}

static void add_lines(struct query *query, const struct coverage *coverage)
{
    for (size_t position = 0; position < coverage->lines->len;) {
        struct line_count line = coverage_read_line(coverage, &position);
        if (!table_add(query->table,
                       (struct cell[]){
                           make_number_cell(line.count), make_location_cell(line.file, line.line),
                           make_number_cell(line.line),
                           make_text_cell(query_get_function_name(query, line.function))}))
            return;
    }
}

static void add_files(struct query *query, const struct coverage *coverage)
{
    for (size_t position = 0; position < coverage->lines->len;) {
        struct file_coverage file = coverage_read_file(coverage, &position);
        table_add(query->table, (struct cell[]){LINE_CELLS(&file), make_text_cell(file.file)});
    }
}

static void add_total_note(struct query *query, const struct coverage *coverage)
{
    uint64_t lines = 0, run = 0;
    for (size_t position = 0; position < coverage->lines->len; lines++)
        run += coverage_read_line(coverage, &position).count > 0;
    if (lines)
        trace_add_note(query->trace, "%" PRIu64 " of %" PRIu64 " lines ran (%.1f%%)", run, lines,
                       100.0 * (double)run / (double)lines);
    else if ((query->explained = coverage->functions->len))
        trace_add_note(query->trace, "no source lines are known: build with -g");
}

static const char *const grouping_names[] = {"function", "file", "line", NULL};

static const struct grouping {
    void (*add_rows)(struct query *query, const struct coverage *coverage);
    const char *sort;
    struct table_column columns[12];
} groupings[] = {
    {add_functions,
     "lines_missed,blocks_missed,file,line,function",
     {LINE_COLUMNS,
      {"blocks_missed", NULL, CELL_COUNT, 0},
      {"blocks", NULL, CELL_COUNT, 0},
      {"calls", "Calls", CELL_COUNT, OPTIONAL},
      {"never_ran", "Never ran", CELL_FLAG, 0},
      FUNCTION_COLUMNS}},
    {add_files, "lines_missed,file", {LINE_COLUMNS, {"file", "File", CELL_PATH, 0}}},
    {add_lines,
     NULL,
     {{"count", "Count", CELL_COUNT, 0},
      {"file", "Source", CELL_PATH, 0},
      {"line", NULL, CELL_ID, 0},
      {"function", "Function", CELL_NAME, 0}}},
};

static bool run_coverage(struct query *query, GError **error)
{
    int chosen = parse_choice("--by", by, grouping_names, error);
    bool lcov = query_has_format(query, "lcov");
    if (chosen < 0 || (!lcov && !query_create_table(query, groupings[chosen].columns,
                                                    groupings[chosen].sort, error)))
        return false;
    g_autoptr(Coverage) coverage = coverage_read(query->selection, query->catalog);
    if (lcov) {
        lcov_write(query->output, coverage);
        query->empty = !coverage->lines->len;
    } else {
        groupings[chosen].add_rows(query, coverage);
    }
    add_total_note(query, coverage);
    add_skipped_functions_note(query);
    return true;
}

const struct command coverage_command = {
    .name = "coverage",
    .summary = "What never ran, by function, file or line, or as lcov",
    .example = "coverage --all-runs --format lcov -o coverage.info",
    .options = (const GOptionEntry[]){{"by", 0, 0, G_OPTION_ARG_FILENAME, &by,
                                       "A row per function, file or line", "WHAT"},
                                      {}},
    .formats = (const char *const[]){"lcov", NULL},
    .default_limit = 100,
    .ignores = OPTION_WINDOW | OPTION_DEPTH | OPTION_MIN_DURATION | OPTION_EXCLUDE,
    .event_kind = EVENT_BASIC_BLOCK,
    .built_with = "the 'coverage' preset",
    .flags = READS_SUMMARIES | SORTS_ALL_ROWS | NO_RECORDED_VALUES,
    .run = run_coverage,
};
