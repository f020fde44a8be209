/* report: one HTML page that shows a run. */
#include "cli/framework/notes.h"
#include "cli/output/quoting.h"
#include "cli/report/page.h"
#include "cli/report/sections.h"

#include <unistd.h>

static void append_property(GString *out, const char *name, enum cell_type type, struct cell cell)
{
    if (!cell.present)
        return;
    g_autoptr(GString) text = g_string_new(NULL);
    cell_append_formatted(text, type, cell, 0);
    g_string_append_printf(out, "%s[\"%s\",", out->str[out->len - 1] == '[' ? "" : ",", name);
    append_json_string(out, text->str);
    g_string_append_c(out, ']');
}

/* The distinct commands of the selected processes. The --process patterns themselves are not shown,
 * because they can quote arguments. */
static GStrv list_commands(const struct selection *selection)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (size_t i = 0; i < selection->processes->len; i++) {
        const struct process *process = selection->processes->pdata[i];
        if (g_hash_table_add(seen, process->command))
            g_strv_builder_add(builder, process->command);
    }
    return g_strv_builder_end(builder);
}

static void append_properties(GString *out, const struct query *query)
{
    const struct selection *selection = query->selection;
    const struct options *options = query->options;
    if (selection->runs->len == 1) {
        const struct run *run = selection->runs->pdata[0];
        append_property(out, "Run", CELL_ID, make_number_cell(run->id));
        append_property(out, "Label", CELL_TEXT, make_text_cell(run->label));
        append_property(out, "Host", CELL_TEXT, make_text_cell(run->host));
        append_property(out, "Started", CELL_DATE, make_number_cell(run->started_ns));
        append_property(out, "Length", CELL_DURATION,
                        make_number_cell(run->last_ns - run->started_ns));
        append_property(out, "State", CELL_TEXT,
                        make_text_cell(get_process_state_name(run->state)));
        append_property(out, "Events", CELL_COUNT, make_number_cell(run->events));
        append_property(out, "Lost", CELL_COUNT, make_number_cell(run->lost));
    }
    append_property(out, "Processes", CELL_COUNT, make_number_cell(selection->processes->len));
    append_property(out, "Threads", CELL_COUNT, make_number_cell(selection->threads->len));
    append_property(out, "From", CELL_TEXT, make_text_cell(options->from));
    append_property(out, "To", CELL_TEXT, make_text_cell(options->to));
    append_property(out, "Ranked by", CELL_TEXT, make_text_cell(options->state));
    append_property(out, "Depth", CELL_COUNT, make_nonzero_cell(options->depth));
    append_property(out, "At least", CELL_DURATION, make_nonzero_cell(options->min_duration_ns));
    g_auto(GStrv) programs = options->processes ? list_commands(selection) : NULL;
    char **lists[] = {programs, options->threads, options->functions};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        g_autofree char *list = lists[i] ? g_strjoinv(", ", lists[i]) : NULL;
        append_property(out, "Only", CELL_TEXT, make_text_cell(list));
    }
    g_autofree char *excluded = options->exclusions ? g_strjoinv(", ", options->exclusions) : NULL;
    append_property(out, "Excluded", CELL_TEXT, make_text_cell(excluded));
}

static bool append_sections(GString *out, struct query *query, GError **error)
{
    static char *const no_arguments[] = {NULL};
    struct options options = *query->options;
    options.sort = NULL;
    const char *comma = "";
    for (const struct section *section = report_sections; section->title; section++) {
        if (section->event_kind != EVENT_NONE &&
            !catalog_has_event_kind(query->catalog, section->event_kind))
            continue;
        struct query part = *query;
        part.options = &options;
        part.command = section->command ? query_find_command(query, section->command, NULL) : NULL;
        part.arguments = section->arguments ? section->arguments : no_arguments;
        g_string_append_printf(out, "%s{\"view\":\"%s\",\"title\":", comma, section->view);
        append_json_string(out, section->title);
        append_json_string(g_string_append(out, ",\"caption\":"), section->caption);
        if (!section->append(g_string_append(out, ",\"data\":"), &part, error))
            return false;
        g_string_append_c(out, '}');
        comma = ",";
    }
    return true;
}

static char *format_title(const GPtrArray *runs)
{
    if (runs->len != 1)
        return g_strdup_printf("%u runs", runs->len);
    GString *title = g_string_new(NULL);
    append_printable(title, ((const struct run *)runs->pdata[0])->command);
    return g_string_free(title, FALSE);
}

static bool run_report(struct query *query, GError **error)
{
    if (isatty(fileno(query->output->file)))
        return fail(error, "the report is a web page: name a file with -o");
    g_autofree char *title = format_title(query->selection->runs);
    g_autoptr(GString) out = g_string_new("{\"title\":");
    append_json_string(out, title);
    append_properties(g_string_append(out, ",\"facts\":["), query);
    if (!append_sections(g_string_append(out, "],\"sections\":["), query, error))
        return false;
    if (!query->selection->threads->len)
        add_empty_result_note(query);
    add_untraced_leaves_note(query);
    add_counted_calls_note(query);
    add_gap_notes(query->selection);
    g_string_append(out, "],\"notes\":[");
    for (size_t i = 0; i < query->trace->notes->len; i++)
        append_json_string(g_string_append(out, i ? "," : ""), query->trace->notes->pdata[i]);
    write_page(query->output, title, g_string_append(out, "]}"));
    return true;
}

const struct command report_command = {
    .name = "report",
    .summary = "One web page: flame graph, functions, latencies, activity, gaps",
    .example = "report -o r.html",
    .formats = (const char *const[]){"html", NULL},
    .default_format = "html",
    .flags = NO_TABLE | TAKES_STATE,
    .event_kind = EVENT_NONE,
    .run = run_report,
};
