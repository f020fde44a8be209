/* sharing: cache lines that several threads write, with the fields and source lines at fault. */
#include "schema/analysis/memory/sharing.h"
#include "cli/framework/memory_options.h"
#include "cli/framework/memory_rows.h"

enum { DEFAULT_MIN_WRITES = 100 };

static const struct table_column columns[] = {
    {"sharing", "Sharing", CELL_TEXT, 0},
    {"cache_line", "Cache line", CELL_ADDRESS, 0},
    {"contested", "Contested", CELL_COUNT, OPTIONAL},
    THREAD_COLUMNS,
    {"writes", "Writes", CELL_COUNT, 0},
    {"address", NULL, CELL_ADDRESS, 0},
    {"field", "Field", CELL_TEXT, 0},
    {"size", "Size", CELL_COUNT, 0},
    LOCATION_COLUMNS(OPTIONAL),
    {},
};

static const char *const kind_names[] = {
    [TRUE_SHARING] = "true", [FALSE_SHARING] = "false", [TRUE_SHARING | FALSE_SHARING] = "both"};

static int min_writes = DEFAULT_MIN_WRITES;

static void add_line(struct query *query, const struct shared_line *line)
{
    for (size_t i = 0; i < line->writers->len; i++) {
        const struct writer *writer = &g_array_index(line->writers, struct writer, i);
        unsigned start, end;
        writer_get_extent(writer, &start, &end);
        uint64_t address = line->address + start;
        g_autofree char *field =
            format_object_address(&writer->object, MAX(address, writer->object.start));
        struct source_location location = writer->memory_site->location;
        table_add(query->table,
                  (struct cell[]){make_text_cell(kind_names[line->kinds]),
                                  make_number_cell(line->address),
                                  make_number_cell(line->contended_writes),
                                  THREAD_CELLS(writer->thread), make_number_cell(writer->writes),
                                  make_number_cell(address), make_text_cell(field),
                                  make_number_cell(end - start), LOCATION_CELLS(query, location)});
    }
}

static bool run_sharing(struct query *query, GError **error)
{
    unsigned line_shift;
    if (min_writes < 1)
        return fail(error, "--min-writes must be at least 1, not %d", min_writes);
    if (!parse_line_size_option(&line_shift, error) ||
        !query_create_table(query, columns, "contested,cache_line,address,thread,line", error))
        return false;
    g_autoptr(Sharing) sharing =
        sharing_read(query->selection, query->catalog, line_shift, min_writes);
    for (size_t i = 0; i < sharing->lines->len; i++)
        add_line(query, sharing->lines->pdata[i]);
    g_autofree char *reason = g_strdup_printf(
        "no cache line was written %d times by each of two threads that ran together", min_writes);
    add_note_if_empty(query, catalog_has_event_kind(query->catalog, EVENT_STORE), reason);
    return true;
}

const struct command sharing_command = {
    .name = "sharing",
    .summary = "Cache lines that several threads write: false and true sharing",
    .example = "sharing --line-size 128",
    .options =
        (const GOptionEntry[]){{"min-writes", 0, 0, G_OPTION_ARG_INT, &min_writes,
                                "Writes to a line by which a thread counts (default: 100)", "N"},
                               LINE_SIZE_OPTION,
                               {}},
    .default_limit = 50,
    .ignores = OPTION_DEPTH | OPTION_MIN_DURATION,
    REQUIRES_ACCESSES,
    .run = run_sharing,
};
