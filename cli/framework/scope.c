#include "cli/framework/scope.h"

#include "cli/framework/notes.h"
#include "common/command_line.h"
#include "common/units.h"
#include "schema/analysis/base/function_patterns.h"

#include <inttypes.h>

/* The identifiers that select a process or a thread. */
struct identity {
    int64_t id, system_id;
    const char *name, *short_name;
};

enum match { MATCH_NONE, MATCH_WEAK, MATCH_ID };

/* "7" is an id if there is one, else a pid or tid; "pid:7" and "tid:7" are never ids. */
static enum match match_identity(const char *pattern, struct identity identity)
{
    bool prefixed = g_str_has_prefix(pattern, "pid:") || g_str_has_prefix(pattern, "tid:");
    int64_t number;
    if (g_ascii_string_to_signed(pattern + (prefixed ? 4 : 0), 10, 0, INT64_MAX, &number, NULL)) {
        if (!prefixed && number == identity.id)
            return MATCH_ID;
        if (number == identity.system_id)
            return MATCH_WEAK;
    }
    return g_pattern_match_simple(pattern, identity.name) ||
           g_pattern_match_simple(pattern, identity.short_name);
}

static enum match match_process(const char *pattern, const void *member)
{
    const struct process *process = member;
    g_autofree char *program = command_line_get_argv0(process->secret_command);
    g_autofree char *base = g_path_get_basename(program);
    return match_identity(
        pattern, (struct identity){process->id, process->pid, process->secret_command, base});
}

static enum match match_thread(const char *pattern, const void *member)
{
    const struct thread *thread = member;
    return match_identity(pattern,
                          (struct identity){thread->id, thread->tid, thread->name, thread->name});
}

/* Returns the set of `members` that `patterns` match. `noun` is the option's name, and `listing`
 * the command that lists the members. */
static GHashTable *find_members(const GPtrArray *members, char *const *patterns,
                                enum match (*match)(const char *, const void *), const char *noun,
                                const char *listing, GError **error)
{
    g_autoptr(GHashTable) found = g_hash_table_new(NULL, NULL);
    for (; *patterns; patterns++) {
        enum match best = MATCH_NONE;
        for (size_t i = 0; i < members->len && best != MATCH_ID; i++) {
            enum match quality = match(*patterns, members->pdata[i]);
            best = MAX(best, quality);
        }
        if (!best) {
            fail(error, "--%s: no %s matches '%s'; 'instr-query %s' lists them", noun, noun,
                 *patterns, listing);
            return NULL;
        }
        for (size_t i = 0; i < members->len; i++)
            if (match(*patterns, members->pdata[i]) == best)
                g_hash_table_add(found, members->pdata[i]);
    }
    return g_steal_pointer(&found);
}

static bool filter_members(struct selection *selection, const struct options *options,
                           GError **error)
{
    if (options->processes) {
        g_autoptr(GHashTable) found = find_members(selection->processes, options->processes,
                                                   match_process, "process", "processes", error);
        if (!found)
            return false;
        selection_keep_processes(selection, found);
    }
    if (options->threads) {
        g_autoptr(GHashTable) found = find_members(selection->threads, options->threads,
                                                   match_thread, "thread", "threads", error);
        if (!found)
            return false;
        selection_keep_threads(selection, found);
    }
    return true;
}

static bool convert_date_to_ns(GDateTime *date, uint64_t *time_ns)
{
    if (!date || g_date_time_get_year(date) < 1970 || g_date_time_get_year(date) > 2261)
        return false;
    *time_ns = MAX(g_date_time_to_unix(date), 0) * NS_PER_SECOND +
               (uint64_t)g_date_time_get_microsecond(date) * 1000;
    return true;
}

/* "2026-03-01 14:30", "2026-03-01T14:30:05.25Z" or "2026-03-01". */
static bool parse_date(const char *text, uint64_t *time_ns)
{
    const char *colon = strchr(text, ':');
    const char *rest = !colon ? "T00:00:00" : strlen(colon) == 3 ? ":00" : "";
    g_autofree char *iso_text = g_strconcat(text, rest, NULL);
    g_autoptr(GTimeZone) zone = g_time_zone_new_local();
    g_autoptr(GDateTime) date = g_date_time_new_from_iso8601(iso_text, zone);
    return strchr(text, '-') && convert_date_to_ns(date, time_ns);
}

/* "14:30:05", on whichever day puts it in the span, the latest first, or else nearest to it. */
static bool parse_time_of_day(const char *text, struct window span, uint64_t *time_ns)
{
    g_autoptr(GDateTime) end = g_date_time_new_from_unix_local(span.to_ns / NS_PER_SECOND);
    uint64_t nearest = UINT64_MAX;
    for (int days = 1; days >= -1; days--) {
        g_autoptr(GDateTime) day = g_date_time_add_days(end, days);
        g_autofree char *date = g_date_time_format(day, "%F");
        g_autofree char *iso_text =
            g_strconcat(date, strcspn(text, ":") == 1 ? "T0" : "T", text, NULL);
        uint64_t ns;
        if (!strchr(text, ':') || !parse_date(iso_text, &ns))
            return false;
        uint64_t distance =
            ns < span.from_ns ? span.from_ns - ns : MAX(ns, span.to_ns) - span.to_ns;
        if (distance < nearest) {
            nearest = distance;
            *time_ns = ns;
        }
    }
    return true;
}

/* Parses the value of --from or --to. `span` is the interval of the selected runs. */
static bool parse_time(const char *option, const char *text, struct window span, uint64_t *time_ns,
                       GError **error)
{
    uint64_t ns;
    if (!text || g_ascii_string_to_unsigned(text, 10, NS_PER_SECOND * NS_PER_SECOND, INT64_MAX,
                                            time_ns, NULL))
        return true;
    if (parse_duration(text, &ns, NULL))
        *time_ns = MIN(span.from_ns + ns, INT64_MAX);
    else if (*text == '-' && parse_duration(text + 1, &ns, NULL))
        *time_ns = span.to_ns - MIN(ns, span.to_ns);
    else if (!parse_date(text, time_ns) && !parse_time_of_day(text, span, time_ns))
        return fail(error,
                    "%s: '%s' is not a time such as 10s, -5m, 14:30:05 or 2026-03-01T14:30:05",
                    option, text);
    return true;
}

static struct window get_run_interval(const GPtrArray *runs)
{
    struct window span = {0, 0};
    for (size_t i = 0; i < runs->len; i++) {
        const struct run *run = runs->pdata[i];
        span.from_ns = i ? MIN(span.from_ns, run->started_ns) : run->started_ns;
        span.to_ns = MAX(span.to_ns, run->last_ns);
        if (run->state == PROCESS_RUNNING)
            span.to_ns = MAX(span.to_ns, (uint64_t)g_get_real_time() * 1000);
    }
    return span;
}

bool scope_apply_filters(struct selection *selection, const struct options *options, GError **error)
{
    struct window span = get_run_interval(selection->runs), *window = &selection->window;
    if (!parse_time("--from", options->from, span, &window->from_ns, error) ||
        !parse_time("--to", options->to, span, &window->to_ns, error))
        return false;
    if (options->from && options->to && window->from_ns >= window->to_ns && selection->runs->len)
        return fail(error, "--from %s is not before --to %s", options->from, options->to);
    return filter_members(selection, options, error);
}

GPtrArray *scope_find_runs(struct trace *trace, const char *name, GError **error)
{
    struct run *latest = trace_find_run(trace, name, error);
    if (!latest)
        return NULL;
    g_autofree char *prefixed_label = g_strconcat("label:", latest->label, NULL);
    bool is_label =
        latest->label && (g_str_equal(name, latest->label) || g_str_equal(name, prefixed_label));
    GPtrArray *runs = g_ptr_array_new();
    for (size_t i = 0; i < trace->runs->len; i++) {
        struct run *run = trace->runs->pdata[i];
        if (run == latest || (is_label && !g_strcmp0(run->label, latest->label)))
            g_ptr_array_add(runs, run);
    }
    return runs;
}

static bool choose_runs(struct query *query, GError **error)
{
    const struct options *options = query->options;
    const GPtrArray *runs = query->trace->runs;
    unsigned flags = query->command->flags;
    char *const *names = flags & NAMES_RUNS ? query->arguments : options->runs;
    if (options->runs && (options->all_runs || flags & NAMES_RUNS))
        return fail(error, "--run does not go with %s",
                    options->all_runs ? "--all-runs" : query->command->name);
    g_autoptr(GHashTable) named = g_hash_table_new(NULL, NULL);
    for (char *const *name = names; name && *name; name++) {
        g_autoptr(GPtrArray) found = scope_find_runs(query->trace, *name, error);
        if (!found)
            return false;
        /* --run takes only the latest run of a label. */
        for (size_t i = flags & NAMES_RUNS ? 0 : found->len - 1; i < found->len; i++)
            g_hash_table_add(named, found->pdata[i]);
    }
    bool all = options->all_runs || flags & EVERY_RUN;
    for (size_t i = 0; i < runs->len; i++)
        if (names ? g_hash_table_contains(named, runs->pdata[i]) : all || i + 1 == runs->len)
            selection_add_run(query->selection, runs->pdata[i]);
    if (!names && !all && query->trace->stores->len > 1 && runs->len > 1)
        trace_add_note(query->trace,
                       "this is run %" PRId64 ", the latest; --all-runs reads them all",
                       ((struct run *)runs->pdata[runs->len - 1])->id);
    return true;
}

static bool choose_functions(struct query *query, GError **error)
{
    const struct command *command = query->command;
    char *const *lists[] = {
        command->flags & NAMES_FUNCTION ? query->arguments : NULL,
        command->ignores & OPTION_FUNCTION ? NULL : query->options->functions,
    };
    char *const *exclusions = command->ignores & OPTION_EXCLUDE ? NULL : query->options->exclusions;
    for (; exclusions && *exclusions && query->selection->runs->len; exclusions++)
        exclude_functions(query->trace, query->catalog, *exclusions);
    GHashTable **keys = &query->selection->functions;
    for (size_t i = 0; i < G_N_ELEMENTS(lists) && query->selection->runs->len; i++) {
        for (char *const *pattern = lists[i]; pattern && *pattern; pattern++) {
            if (!*keys)
                *keys = g_hash_table_new(NULL, NULL);
            if (find_functions(query->trace, query->catalog, *pattern, *keys, error))
                continue;
            add_untraced_leaves_note(query);
            print_notes(query);
            return false;
        }
    }
    return true;
}

bool scope_open(struct query *query, GError **error)
{
    query->selection = selection_new(query->trace);
    query->catalog = catalog_new(query->trace, query->selection->runs);
    if (!choose_runs(query, error))
        return false;
    query->origin_ns = get_run_interval(query->selection->runs).from_ns;
    const char *ignored_option = options_find_given(query->options, query->command->ignores);
    if (!ignored_option && query->options->state && !(query->command->flags & TAKES_STATE))
        ignored_option = "--state";
    if (ignored_option)
        trace_add_note(query->trace, "%s has no effect on %s", ignored_option,
                       query->command->name);
    struct options effective = *query->options;
    if (query->command->ignores & OPTION_SCOPE)
        effective.processes = effective.threads = NULL;
    if (query->command->ignores & OPTION_WINDOW)
        effective.from = effective.to = NULL;
    /* Runs that are compared are narrowed one by one. */
    return (query->command->flags & NAMES_RUNS ||
            scope_apply_filters(query->selection, &effective, error)) &&
           choose_functions(query, error);
}

void scope_close(struct query *query)
{
    if (query->selection)
        g_clear_pointer(&query->selection->functions, g_hash_table_unref);
    g_clear_pointer(&query->selection, selection_free);
    g_clear_pointer(&query->catalog, catalog_free);
}
