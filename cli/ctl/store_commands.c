#include "cli/ctl/store_commands.h"

#include "cli/ctl/daemon_client.h"
#include "cli/output/cell.h"
#include "common/paths.h"
#include "common/text.h"
#include "schema/reader/trace.h"
#include "schema/store/reclaim.h"

#include <inttypes.h>
#include <sys/stat.h>

static bool is_variable_set(const char *variable)
{
    const char *value = g_getenv(variable);
    return value && *value;
}

static bool is_same_file(const char *path, const char *other_path)
{
    struct stat status, other;
    return !stat(path, &status) && !stat(other_path, &other) && status.st_dev == other.st_dev &&
           status.st_ino == other.st_ino;
}

/* `instr-query` shows the default store and `instr-ctl status` the daemon's. Where they differ, the
 * user must have chosen one, by an option or else by exactly one environment variable. */
static char *find_store(const struct context *context, GError **error)
{
    if (context->db)
        return g_strdup(context->db);
    g_autofree char *default_path = get_default_store_path();
    if (!context->socket && is_variable_set("INSTR_DB") && !is_variable_set("INSTR_SOCKET"))
        return g_steal_pointer(&default_path);

    struct context all_processes = *context;
    all_processes.pid = 0;
    g_autoptr(GError) cause = NULL;
    g_autoptr(Instr__Reply) reply =
        daemon_send_request(&all_processes, INSTR__REQUEST__ACTION__STATUS, &cause);
    bool has_chosen_daemon =
        context->socket || (is_variable_set("INSTR_SOCKET") && !is_variable_set("INSTR_DB"));
    if (!reply && !has_chosen_daemon && cause->code == CTL_ERROR_NO_DAEMON)
        return g_steal_pointer(&default_path);
    if (!reply) {
        fail(error, "%s; or name the store with --db", cause->message);
        return NULL;
    }
    const char *daemon_path = reply->status->store;
    if (has_chosen_daemon || is_same_file(daemon_path, default_path))
        return g_strdup(daemon_path);
    fail(error, "the daemon's store is %s, but the default store is %s; choose one with --db",
         daemon_path, default_path);
    return NULL;
}

static bool add_default_run(const struct context *context, const struct trace *trace, GArray *runs,
                            GError **error)
{
    struct store *store = trace->stores->pdata[0];
    int64_t run = 0;
    if (context->pid)
        run = store_run(store, "SELECT run FROM processes WHERE pid = ? ORDER BY id DESC LIMIT 1",
                        "i", (int64_t)context->pid);
    else if (trace->runs->len)
        run = ((const struct run *)trace->runs->pdata[trace->runs->len - 1])->row;
    g_array_append_val(runs, run);
    if (run || !store_check(store, error))
        return run;
    return context->pid
               ? fail(error, "%s: no run has a process with pid %u", store->path, context->pid)
               : fail(error, "%s: the store holds no run", store->path);
}

/* Appends to `runs` the runs that the first `count` arguments name. If `count` is 0, appends the
 * run of --pid, or else the latest run. */
static bool select_runs(const struct context *context, const char *path, size_t count, GArray *runs,
                        GError **error)
{
    if (count && context->pid)
        return fail(error, "name a run or give --pid, not both");
    g_autoptr(Trace) trace = trace_open((const char *[]){path, NULL}, error);
    for (size_t i = 0; trace && i < count; i++) {
        const struct run *run = trace_find_run(trace, context->arguments[i], error);
        if (!run)
            return false;
        g_array_append_val(runs, run->row);
    }
    return trace && (count || add_default_run(context, trace, runs, error));
}

typedef bool change_function(const struct context *context, const char *path, const GArray *runs,
                             GError **error);

/* `path` as it is printed. The caller frees it. */
static char *format_store_name(const char *path)
{
    g_autofree char *real_path = realpath(path, NULL);
    return escape_unprintable(real_path ? real_path : path);
}

/* Applies `change` to the selected runs, and prints "run N `result_text`" for each. */
static bool change_runs(struct context *context, size_t run_argument_count, change_function *change,
                        const char *result_text, GError **error)
{
    g_autofree char *path = find_store(context, error);
    g_autoptr(GArray) runs = g_array_new(FALSE, FALSE, sizeof(int64_t));
    if (!path || !select_runs(context, path, run_argument_count, runs, error) ||
        !change(context, path, runs, error))
        return false;
    g_autofree char *store_name = format_store_name(path);
    for (size_t i = 0; i < runs->len; i++)
        output_printf(&context->output, "run %" PRId64 " %s, in %s\n",
                      g_array_index(runs, int64_t, i), result_text, store_name);
    return true;
}

static const char *get_label_argument(const struct context *context)
{
    return context->arguments[g_strv_length(context->arguments) - 1];
}

static bool set_label(const struct context *context, const char *path, const GArray *runs,
                      GError **error)
{
    g_autoptr(Store) store = store_open(path, STORE_UPDATE, error);
    if (!store)
        return false;
    store_run(store, "UPDATE runs SET label = nullif(?, '') WHERE id = ?", "ti",
              get_label_argument(context), g_array_index(runs, int64_t, 0));
    return store_check(store, error);
}

bool run_label(struct context *context, GError **error)
{
    const char *label = get_label_argument(context);
    if (!g_utf8_validate(label, -1, NULL))
        return fail(error, "the label is not UTF-8 text");
    if (g_ascii_string_to_unsigned(label, 10, 0, UINT64_MAX, NULL, NULL))
        return fail(
            error,
            "the label '%s' would be taken for a run's number; usage: instr-ctl label [RUN] TEXT",
            label);
    return change_runs(context, g_strv_length(context->arguments) - 1, set_label,
                       *label ? "is labelled" : "has no label", error);
}

static bool set_keep(const struct context *context, const char *path, const GArray *runs,
                     GError **error)
{
    g_autoptr(Store) store = store_open(path, STORE_UPDATE, error);
    if (!store)
        return false;
    store_begin(store);
    for (size_t i = 0; i < runs->len; i++)
        store_run(store, "UPDATE runs SET keep = ? WHERE id = ?", "ii", (int64_t)!context->off,
                  g_array_index(runs, int64_t, i));
    return store_commit(store, error);
}

bool run_keep(struct context *context, GError **error)
{
    return change_runs(context, g_strv_length(context->arguments), set_keep,
                       context->off ? "is no longer kept" : "is kept", error);
}

static bool reclaim_and_warn(const struct context *context, const char *path,
                             struct reclaim_request request, struct reclaim_result *result,
                             GError **error)
{
    request.timeout_ns = context->timeout_ns;
    if (!reclaim_space(path, request, result, error))
        return false;
    if (!result->is_purged)
        print_error("warning: %s: deleted data stays in the file while another program holds a "
                    "transaction open; run 'instr-ctl gc' once that has ended",
                    path);
    return true;
}

static bool remove_runs(const struct context *context, const char *path, const GArray *runs,
                        GError **error)
{
    struct reclaim_request request = {.runs = (const int64_t *)runs->data, .run_count = runs->len};
    struct reclaim_result result;
    if (reclaim_and_warn(context, path, request, &result, error))
        return true;
    if (result.deleted_run_count)
        g_prefix_error(error, "%zu of %u runs are deleted, but their data needs 'instr-ctl gc': ",
                       result.deleted_run_count, runs->len);
    return false;
}

bool run_delete(struct context *context, GError **error)
{
    if (!*context->arguments && !context->pid)
        return fail(error, "name the runs to delete; 'instr-query runs' lists them");
    return change_runs(context, g_strv_length(context->arguments), remove_runs, "is deleted",
                       error);
}

bool run_gc(struct context *context, GError **error)
{
    g_autofree char *path = find_store(context, error);
    if (!path)
        return false;
    g_autofree char *before = format_number(CELL_BYTES, store_file_get_size(path));
    struct reclaim_result result;
    if (!reclaim_and_warn(context, path, (struct reclaim_request){.limits = context->limits},
                          &result, error))
        return false;
    if (result.is_over_size)
        print_error("note: kept runs and the summaries of live ones exceed --max-size");
    uint64_t dropped = result.dropped_chunk_count;
    g_autofree char *after = format_number(CELL_BYTES, store_file_get_size(path));
    g_autofree char *chunks = format_number(CELL_COUNT, dropped);
    g_autofree char *store_name = format_store_name(path);
    output_printf(&context->output, "dropped %s chunk%s; the store went from %s to %s, in %s\n",
                  chunks, dropped == 1 ? "" : "s", before, after, store_name);
    if (!context->limits.max_bytes && !context->limits.max_age_ns)
        print_error("note: events are dropped only with --max-size or --max-age");
    return true;
}
