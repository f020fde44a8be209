/* annotate: a source file with the accesses and allocations of each line. */
#include "cli/framework/memory_options.h"
#include "cli/framework/memory_rows.h"
#include "schema/analysis/base/build_configs.h"
#include "schema/analysis/base/source_paths.h"
#include "schema/analysis/memory/line_profile.h"

static const struct table_column columns[] = {
    {"reads", "Reads", CELL_COUNT, 0},
    {"writes", "Writes", CELL_COUNT, 0},
    {"misses", "Misses", CELL_COUNT, 0},
    {"allocations", "Allocations", CELL_COUNT, 0},
    {"allocated_bytes", "Allocated", CELL_BYTES, OPTIONAL},
    {"leaked_bytes", "Leaked", CELL_BYTES, 0},
    {"line", "Line", CELL_ID, 0},
    {"text", "Source", CELL_TEXT, 0},
    {},
};

static gboolean misses;

/* Replaces tabs with spaces, because the table would print a tab as an escape sequence. */
static char *expand_tabs(const char *text)
{
    enum { TAB_WIDTH = 8 };
    GString *out = g_string_new(NULL);
    for (; *text; text++) {
        if (*text == '\t')
            g_string_append_printf(out, "%*s", (int)(TAB_WIDTH - out->len % TAB_WIDTH), "");
        else if (*text != '\r' || text[1])
            g_string_append_c(out, *text);
    }
    return g_string_free(out, FALSE);
}

static bool read_source(struct source_profile *source, const char *given, GStrv *texts,
                        GError **error)
{
    const char *path = g_file_test(given, G_FILE_TEST_EXISTS) ? given : source->recorded_path;
    g_autofree char *contents = NULL;
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return fail(error, "%s: not a regular file; pass the path of a local copy of the source",
                    path);
    if (!g_file_get_contents(path, &contents, NULL, error))
        return false;
    *texts = g_strsplit(contents, "\n", 0);
    source->count = g_strv_length(*texts) - g_str_has_suffix(contents, "\n");
    return true;
}

static bool has_counts(const struct line_profile *line)
{
    return line->counts.reads || line->counts.writes || line->allocated.blocks;
}

static void add_rows(struct query *query, const struct source_profile *source, char *const *texts)
{
    bool has_any_counts = false;
    for (uint32_t number = 1; number <= source->count; number++) {
        const struct line_profile *line = &source->lines[number];
        has_any_counts |= has_counts(line);
        g_autofree char *text = expand_tabs(texts[number - 1]);
        table_add(query->table,
                  (struct cell[]){make_nonzero_cell(line->counts.reads),
                                  make_nonzero_cell(line->counts.writes),
                                  make_nonzero_cell(line->counts.lookups.misses[FIRST_LEVEL]),
                                  make_nonzero_cell(line->allocated.blocks),
                                  make_nonzero_cell(line->allocated.bytes),
                                  make_nonzero_cell(line->leaked_bytes), make_number_cell(number),
                                  make_text_cell(text)});
    }
    if (has_counts(&source->lines[source->count + 1]))
        trace_add_note(query->trace,
                       "the file is shorter than the one that the program was built from");
    else if (!has_any_counts && (is_event_kind_configured(query->catalog, EVENT_STORE) ||
                                 is_event_kind_configured(query->catalog, EVENT_ALLOCATE)))
        trace_add_note(query->trace, "no accesses or allocations were recorded in this file");
    else if (!has_any_counts)
        trace_add_note(query->trace, "no accesses or allocations were recorded in this file; they "
                                     "take the 'memory' or 'heap' preset");
}

static bool run_annotate(struct query *query, GError **error)
{
    const char *given = query->arguments[0];
    struct geometry geometry;
    struct source_profile source = {};
    g_auto(GStrv) texts = NULL;
    if ((misses && !parse_geometry_options(&geometry, error)) ||
        !query_create_table(query, columns, NULL, error) ||
        !(source.recorded_path = find_recorded_path(query->catalog, given, error)) ||
        !read_source(&source, given, &texts, error))
        return false;
    source_profile_read(&source, query->selection, query->catalog, misses ? &geometry : NULL);
    add_rows(query, &source, texts);
    g_free(source.lines);
    return true;
}

const struct command annotate_command = {
    .name = "annotate",
    .arguments = "FILE",
    .min_arguments = 1,
    .max_arguments = 1,
    .summary = "A source file with the reads, writes and allocations of each line",
    .example = "annotate parse.c --misses",
    .options = (const GOptionEntry[]){{"misses", 0, 0, G_OPTION_ARG_NONE, &misses,
                                       "Add the misses in the first level of cache", NULL},
                                      GEOMETRY_OPTIONS,
                                      {}},
    .ignores = OPTION_DEPTH | OPTION_MIN_DURATION | OPTION_EXCLUDE,
    REQUIRES_ACCESSES,
    .run = run_annotate,
};
