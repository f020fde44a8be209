/* export: the trace in the formats of other tools. */
#include "cli/export/pprof.h"
#include "cli/export/tracks.h"
#include "cli/framework/time_view.h"

#include <unistd.h>

extern const struct command events_command;

static bool write_perfetto(struct query *query, GError **)
{
    query->empty = !write_tracks(query, &perfetto_format);
    return true;
}

static bool write_chrome(struct query *query, GError **)
{
    query->empty = !write_tracks(query, &chrome_format);
    return true;
}

static bool write_pprof(struct query *query, GError **error)
{
    const char *state_name = query->state == STATE_WALL ? NULL : time_state_names[query->state];
    const struct pprof_amount amounts[] = {
        {"calls", "count"}, {"wall", "nanoseconds"}, {state_name, "nanoseconds"}, {}};
    g_autoptr(CallTree) tree = call_tree_build(
        query->selection, (struct tree_request){.max_depth = query->options->depth});
    struct time_view view;
    if (!time_view_choose_for_tree(&view, query, tree, error))
        return false;
    call_tree_prune(tree, query->options->min_duration_ns, query->limit);
    call_tree_merge_pruned(tree);
    query->empty = !tree->nodes->first_child;
    struct pprof *profile = pprof_begin(query, amounts);
    g_autoptr(GArray) stack = g_array_new(FALSE, FALSE, sizeof(struct pprof_frame));
    for (uint32_t index = 0;
         !query->output->failure && (index = call_tree_get_next(tree, index));) {
        const struct call_node *node = &tree->nodes[index];
        struct pprof_frame frame = {.function = node->function};
        g_array_append_val(g_array_set_size(stack, node->depth - 1), frame);
        pprof_add(profile, (struct pprof_frame *)stack->data, stack->len,
                  (int64_t[]){node->calls, node->self_ns, call_tree_get_weight(tree, index).self});
    }
    pprof_end(profile);
    return true;
}

static bool write_jsonl(struct query *query, GError **error)
{
    struct query events = *query;
    events.command = &events_command;
    events.format = "json";
    events.json_lines = true;
    bool succeeded = query_execute(&events, error);
    query->empty = events.empty;
    return succeeded;
}

struct export_format {
    bool (*write)(struct query *query, GError **error);
    bool binary, has_limit, has_state;
    const char *suffixes[3]; /* of the -o files that select it; ends with null */
};

/* One entry per format: its name for --format, then the members of its struct export_format. */
// clang-format off
#define EXPORT_FORMATS(X)                                                                          \
    X("perfetto", write_perfetto, .binary = true, .suffixes = {".pftrace", ".perfetto-trace"})     \
    X("chrome", write_chrome, .suffixes = {".json"})                                               \
    X("pprof", write_pprof, .binary = true, .has_limit = true, .has_state = true,                  \
      .suffixes = {".pb.gz", ".pprof"})                                                            \
    X("jsonl", write_jsonl, .has_limit = true, .suffixes = {".jsonl"})
// clang-format on
#define FORMAT_NAME(name, ...) name,
#define FORMAT_MEMBERS(name, ...) {.write = __VA_ARGS__},

static const char *const names[] = {EXPORT_FORMATS(FORMAT_NAME) NULL};
static const struct export_format formats[] = {EXPORT_FORMATS(FORMAT_MEMBERS)};

static int choose_format(const struct query *query, GError **error)
{
    const char *path = query->options->format ? NULL : query->options->output;
    for (size_t i = 0; path && i < G_N_ELEMENTS(formats); i++)
        for (const char *const *suffix = formats[i].suffixes; *suffix; suffix++)
            if (g_str_has_suffix(path, *suffix))
                return (int)i;
    return parse_choice("--format", query->format, names, error);
}

static bool run_export(struct query *query, GError **error)
{
    int chosen = choose_format(query, error);
    if (chosen < 0)
        return false;
    if (formats[chosen].binary && isatty(fileno(query->output->file)))
        return fail(error, "the %s format is binary: name a file with -o", names[chosen]);
    if (query->limit && !formats[chosen].has_limit)
        return fail(error,
                    "--limit does not go with the %s format; --from, --to, --depth and "
                    "--min-duration make it smaller",
                    names[chosen]);
    if (query->options->state && !formats[chosen].has_state)
        trace_add_note(query->trace, "--state has no effect on the %s format", names[chosen]);
    return formats[chosen].write(query, error);
}

const struct command export_command = {
    .name = "export",
    .summary = "The trace for Perfetto, Chrome, speedscope, pprof or scripts",
    .example = "export --format perfetto --from -1s -o trace.pftrace",
    .formats = names,
    .default_format = "perfetto",
    .flags = NO_TABLE | TAKES_STATE,
    .run = run_export,
};
