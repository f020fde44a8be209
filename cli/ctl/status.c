#include "cli/ctl/status.h"

#include "cli/ctl/daemon_client.h"
#include "cli/output/table.h"
#include "common/command_line.h"
#include "common/units.h"

#include <inttypes.h>

/* A metric is a table column. If `prometheus_name` is set, Prometheus gets it as instr_NAME. */
struct metric {
    struct table_column column;
    const char *prometheus_name, *help;
};

static const struct metric daemon_metrics[] = {
    {{"pid", "Daemon pid", CELL_ID, 0}, NULL, NULL},
    {{"uptime_ns", "Up for", CELL_DURATION, 0}, "uptime_seconds", "Time since instrd started."},
    {{"paused", "Paused", CELL_FLAG, 0}, "paused", "Whether new processes start paused."},
    {{"store", "Store", CELL_TEXT, 0}, NULL, NULL},
    {{"store_failing", NULL, CELL_FLAG, 0},
     "store_failing",
     "Whether events cannot be stored, or the store or socket was recently deleted or replaced."},
    {{"store_error", "Cannot write", CELL_TEXT, 0}, NULL, NULL},
    {{"alarm", "Alarm", CELL_TEXT, 0}, NULL, NULL},
    {{"store_bytes", "Size", CELL_BYTES, 0}, "store_bytes", "Size of the store and its log."},
    {{"max_bytes", "Size limit", CELL_BYTES, 0}, "store_max_bytes", "The --max-size."},
    {{"max_age_ns", "Age limit", CELL_DURATION, 0}, "store_max_age_seconds", "The --max-age."},
    {{"flight_ns", "Flight recorder", CELL_DURATION, 0},
     "flight_window_seconds",
     "The --flight-recorder."},
    {{"flight_bytes", "Held in memory", CELL_BYTES, 0},
     "flight_bytes",
     "Events held for snapshots."},
    {{"overhead_budget_percent", "Overhead budget", CELL_PERCENT, 0},
     "overhead_budget_ratio",
     "The --overhead."},
    {{"events_per_second", "Events/s", CELL_COUNT, 0},
     "events_per_second",
     "Recent rate of events."},
    {{"events", "Received", CELL_COUNT, 0}, "events_total", "Events received."},
    {{"stored", "Stored", CELL_COUNT, 0},
     "stored_events_total",
     "Events stored, or summarized by a flight recorder."},
    {{"lost", "Lost", CELL_COUNT, 0},
     "lost_events_total",
     "Events that were not delivered, or could not be stored."},
    {{"dropped_clients", "Dropped clients", CELL_COUNT, 0},
     "dropped_clients_total",
     "Connections closed for breaking the protocol."},
    {{"process_count", "Processes", CELL_COUNT, 0}, "processes", "Live traced processes."},
    {{"rules", "Rules", CELL_TEXT, 0}, NULL, NULL},
};

static const struct metric process_metrics[] = {
    {{"pid", "Pid", CELL_ID, 0}, NULL, NULL},
    {{"run", "Run", CELL_ID, 0}, NULL, NULL},
    {{"threads", "Threads", CELL_COUNT, 0}, "process_threads", "Its threads that have recorded."},
    {{"events_per_second", "Events/s", CELL_COUNT, 0},
     "process_events_per_second",
     "Its recent rate of events."},
    {{"events", "Received", CELL_COUNT, 0}, "process_events_total", "Its events received."},
    {{"lost", "Lost", CELL_COUNT, 0},
     "process_lost_events_total",
     "Its events that were not delivered."},
    {{"paused", "Paused", CELL_FLAG, 0}, "process_paused", "Whether it is paused."},
    {{"overhead_percent", "Overhead", CELL_PERCENT, 0},
     "process_overhead_ratio",
     "CPU time of tracing over that of the program: the collector's part, and the estimated one."},
    {{"collector_percent", "Collector", CELL_PERCENT, 0},
     "process_collector_overhead_ratio",
     "The part of its overhead that is measured CPU time of the collector."},
    {{"estimated_recording_percent", NULL, CELL_PERCENT, 0}, NULL, NULL},
    {{"estimated_counting_percent", NULL, CELL_PERCENT, 0}, NULL, NULL},
    {{"counting_exceeds_budget", NULL, CELL_FLAG, 0},
     "process_counting_exceeds_budget",
     "Whether only counting its calls would cost more than the --overhead."},
    {{"timed_functions", "Timed", CELL_COUNT, 0},
     "process_timed_functions",
     "Its functions that have been called and are timed."},
    {{"untimed_functions", "Untimed", CELL_COUNT, 0},
     "process_untimed_functions",
     "Its functions whose calls are recorded without a clock read."},
    {{"counted_functions", "Counted", CELL_COUNT, 0},
     "process_counted_functions",
     "Its functions whose calls are only counted."},
    {{"disabled_functions", "Disabled", CELL_COUNT, 0},
     "process_disabled_functions",
     "Its functions that are switched off."},
    {{"command", "Command", CELL_TEXT, 0}, NULL, NULL},
};

enum {
    DAEMON_METRIC_COUNT = G_N_ELEMENTS(daemon_metrics),
    PROCESS_METRIC_COUNT = G_N_ELEMENTS(process_metrics)
};

struct process_row {
    const Instr__ProcessStatus *process;
    struct cell cells[PROCESS_METRIC_COUNT];
};

struct report {
    struct output *output;
    double overhead_budget;
    const struct cell *daemon;
    const struct process_row *rows;
    size_t row_count;
};

static struct cell make_ratio_cell(bool is_present, double ratio)
{
    return is_present ? make_percent_cell(ratio, 1) : (struct cell){};
}

static bool does_counting_exceed(const Instr__ProcessStatus *process, double budget)
{
    return budget && process->overhead && process->overhead->counting > budget;
}

/* `store` may be null. A process that has just connected has no row in it yet. */
static struct process_row make_row(const Instr__ProcessStatus *process, double overhead_budget,
                                   struct store *store)
{
    Instr__Overhead overhead = process->overhead ? *process->overhead : (Instr__Overhead){};
    int64_t run = store ? store_run(store, "SELECT run FROM processes WHERE uuid = ?", "u",
                                    process->uuid.data)
                        : 0;
    return (struct process_row){
        process,
        {
            make_number_cell(process->pid),
            make_nonzero_cell(run),
            make_number_cell(process->threads),
            make_number_cell(process->counts->events_per_second),
            make_number_cell(process->counts->events),
            make_number_cell(process->counts->lost),
            make_number_cell(process->paused),
            mark_estimate(
                make_ratio_cell(process->overhead, overhead.collector + overhead.recording), true),
            make_ratio_cell(process->overhead, overhead.collector),
            make_ratio_cell(process->overhead, overhead.recording),
            make_ratio_cell(process->overhead, overhead.counting),
            make_number_cell(does_counting_exceed(process, overhead_budget)),
            make_number_cell(process->timed_functions),
            make_number_cell(process->untimed_functions),
            make_number_cell(process->counted_functions),
            make_number_cell(process->disabled_functions),
            make_text_cell(process->command),
        }};
}

static bool print_processes(const struct report *report, enum table_format format, GError **error)
{
    struct table_column columns[PROCESS_METRIC_COUNT + 1] = {};
    for (size_t i = 0; i < PROCESS_METRIC_COUNT; i++)
        columns[i] = process_metrics[i].column;
    g_autoptr(Table) table =
        table_new(report->output, columns, &(struct table_options){.format = format}, error);
    for (size_t i = 0; table && i < report->row_count; i++)
        table_add(table, report->rows[i].cells);
    return table && table_finish(table, error);
}

static bool print_table(const struct report *report, GError **error)
{
    for (size_t i = 0; i < DAEMON_METRIC_COUNT; i++) {
        const struct table_column *column = &daemon_metrics[i].column;
        g_autoptr(GString) value = g_string_new(NULL);
        cell_append_formatted(value, column->type, report->daemon[i], 0);
        if (column->title && value->len)
            output_printf(report->output, "%-16s %s\n", column->title, value->str);
    }
    if (report->row_count)
        output_printf(report->output, "\n");
    if (!print_processes(report, FORMAT_TABLE, error))
        return false;
    for (size_t i = 0; i < report->row_count; i++) {
        const Instr__ProcessStatus *process = report->rows[i].process;
        if (does_counting_exceed(process, report->overhead_budget))
            output_printf(
                report->output,
                "\npid %u: counting alone costs ~%.1f%%, which exceeds the budget of %g%%; "
                "build its hottest functions without tracing\n",
                process->pid, 100 * process->overhead->counting, 100 * report->overhead_budget);
    }
    return true;
}

static bool print_json(const struct report *report, GError **error)
{
    g_autoptr(GString) text = g_string_new("{");
    for (size_t i = 0; i < DAEMON_METRIC_COUNT; i++) {
        g_string_append_printf(text, "\"%s\": ", daemon_metrics[i].column.key);
        cell_append_json(text, daemon_metrics[i].column.type, report->daemon[i]);
        g_string_append(text, ", ");
    }
    output_printf(report->output, "%s\"processes\":\n", text->str);
    bool printed = print_processes(report, FORMAT_JSON, error);
    output_printf(report->output, "}\n");
    return printed;
}

static void print_metric_heading(struct output *output, const struct metric *metric)
{
    output_printf(output, "# HELP instr_%s %s\n# TYPE instr_%s %s\n", metric->prometheus_name,
                  metric->help, metric->prometheus_name,
                  g_str_has_suffix(metric->prometheus_name, "_total") ? "counter" : "gauge");
}

static void print_sample(struct output *output, const struct metric *metric, const char *labels,
                         struct cell cell)
{
    uint64_t value = cell.number;
    output_printf(output, "instr_%s%s ", metric->prometheus_name, labels);
    if (metric->column.type == CELL_PERCENT)
        output_printf(output, "%.6f\n", cell.real / 100);
    else if (metric->column.type == CELL_DURATION)
        output_printf(output, "%" PRIu64 ".%09" PRIu64 "\n", value / NS_PER_SECOND,
                      value % NS_PER_SECOND);
    else
        output_printf(output, "%" PRIu64 "\n", value);
}

/* The arguments are left out, as they may hold secrets. Pids can repeat, so the label `id`
 * identifies the process. */
static char *format_process_labels(const Instr__ProcessStatus *process)
{
    g_autofree char *comm_path = g_strdup_printf("/proc/%u/comm", process->pid);
    g_autofree char *comm = NULL;
    if (g_file_get_contents(comm_path, &comm, NULL, NULL) && *comm)
        comm[strlen(comm) - 1] = '\0'; /* the kernel's newline */
    g_autofree char *argv0 = command_line_get_argv0(process->command);
    g_autofree char *path = extract_program_name(argv0, comm);
    g_autofree char *name = g_path_get_basename(*path ? path : "unknown");
    g_autoptr(GString) program = g_string_new(name);
    g_string_replace(program, "\\", "\\\\", 0);
    g_string_replace(program, "\"", "\\\"", 0);
    g_string_replace(program, "\n", "\\n", 0);
    uint64_t id;
    memcpy(&id, process->uuid.data, sizeof id);
    return g_strdup_printf("{pid=\"%u\",program=\"%s\",id=\"%016" PRIx64 "\"}", process->pid,
                           program->str, id);
}

static bool print_prometheus(const struct report *report, GError **)
{
    for (size_t i = 0; i < DAEMON_METRIC_COUNT; i++) {
        if (!daemon_metrics[i].prometheus_name || !report->daemon[i].present)
            continue;
        print_metric_heading(report->output, &daemon_metrics[i]);
        print_sample(report->output, &daemon_metrics[i], "", report->daemon[i]);
    }
    for (size_t i = 0; report->row_count && i < PROCESS_METRIC_COUNT; i++) {
        if (!process_metrics[i].prometheus_name)
            continue;
        print_metric_heading(report->output, &process_metrics[i]);
        for (size_t k = 0; k < report->row_count; k++) {
            if (!report->rows[k].cells[i].present)
                continue;
            g_autofree char *labels = format_process_labels(report->rows[k].process);
            print_sample(report->output, &process_metrics[i], labels, report->rows[k].cells[i]);
        }
    }
    return true;
}

static const struct format {
    const char *name;
    bool (*print)(const struct report *report, GError **error);
} formats[] = {{"table", print_table}, {"json", print_json}, {"prometheus", print_prometheus}, {}};

static int compare_pids(const void *left, const void *right)
{
    uint32_t a = ((const struct process_row *)left)->process->pid;
    uint32_t b = ((const struct process_row *)right)->process->pid;
    return (a > b) - (a < b);
}

static char *join_rules(const Instr__Status *status)
{
    GString *rules = g_string_new(NULL);
    for (size_t i = 0; i < status->n_rules; i++)
        g_string_append_printf(rules, "%s%s", i ? "; " : "", status->rules[i]);
    return g_string_free(rules, FALSE);
}

static struct cell make_nonempty_cell(const char *text)
{
    return make_text_cell(*text ? text : NULL);
}

bool run_status(struct context *context, GError **error)
{
    const struct format *format = formats;
    while (context->format && format->name && !g_str_equal(format->name, context->format))
        format++;
    if (!format->name)
        return fail(error, "--format: '%s' is not table, json or prometheus", context->format);
    g_autoptr(Instr__Reply) reply =
        daemon_send_request(context, INSTR__REQUEST__ACTION__STATUS, error);
    if (!reply)
        return false;

    const Instr__Status *status = reply->status;
    g_autofree char *rules = join_rules(status);
    const struct cell daemon[DAEMON_METRIC_COUNT] = {
        make_number_cell(status->pid),
        make_number_cell(status->uptime_ns),
        make_number_cell(status->paused),
        make_text_cell(status->store),
        make_number_cell(*status->store_error || *status->alarm),
        make_nonempty_cell(status->store_error),
        make_nonempty_cell(status->alarm),
        make_number_cell(status->store_bytes),
        make_nonzero_cell(status->max_bytes),
        make_nonzero_cell(status->max_age_ns),
        make_nonzero_cell(status->flight_ns),
        make_optional_cell(status->flight_ns, status->flight_bytes),
        make_ratio_cell(status->overhead_budget > 0, status->overhead_budget),
        make_number_cell(status->counts->events_per_second),
        make_number_cell(status->counts->events),
        make_number_cell(status->stored_events),
        make_number_cell(status->counts->lost),
        make_number_cell(status->dropped_clients),
        make_number_cell(status->n_processes),
        make_nonempty_cell(rules),
    };
    g_autoptr(Store) store = store_open(status->store, STORE_READ, NULL);
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(struct process_row));
    for (size_t i = 0; i < status->n_processes; i++) {
        struct process_row row = make_row(status->processes[i], status->overhead_budget, store);
        g_array_append_val(rows, row);
    }
    g_array_sort(rows, compare_pids);
    return format->print(&(struct report){&context->output, status->overhead_budget, daemon,
                                          (struct process_row *)rows->data, rows->len},
                         error);
}
