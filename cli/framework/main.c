/* Parses the command line, opens the stores and runs the command. */
#include "cli/framework/main.h"
#include "cli/framework/notes.h"
#include "cli/framework/scope.h"
#include "cli/output/terminal.h"
#include "common/paths.h"
#include "common/presets.h"

#include <errno.h>
#include <locale.h>
#include <sys/stat.h>
#include <unistd.h>

enum { EXIT_USAGE = 2 };

static char *format_usage(const struct command *command)
{
    return g_strjoin(" ", command->name, command->arguments, NULL);
}

static void describe_program(GOptionContext *context, const struct command *const *commands)
{
    g_autoptr(GString) text = g_string_new("Answers questions about recorded traces.\n\nCommands:");
    for (const struct command *const *command = commands; *command; command++) {
        g_autofree char *words = format_usage(*command);
        g_string_append_printf(text, "\n  %-22s %s", words, (*command)->summary);
    }
    g_option_context_set_summary(context, text->str);
    g_option_context_set_description(context, "Examples:\n"
                                              "  instr-query --db t.db top\n"
                                              "  instr-query --db t.db slow handle --from -5m\n"
                                              "  instr-query flame --help\n");
}

static GStrv list_formats(const struct command *command)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    if (!(command->flags & NO_TABLE))
        list_table_formats(builder);
    if (command->formats)
        g_strv_builder_addv(builder, (const char **)command->formats);
    return g_strv_builder_end(builder);
}

static void describe_command(GOptionContext *context, const struct command *command)
{
    g_auto(GStrv) formats = list_formats(command);
    g_autofree char *list = g_strjoinv(", ", formats);
    g_autofree char *text = g_strdup_printf("Formats: %s\n\nExample:\n  instr-query --db t.db %s\n",
                                            list, command->example);
    g_option_context_set_summary(context, command->summary);
    g_option_context_set_description(context, text);
    if (command->options)
        g_option_context_add_main_entries(context, command->options, NULL);
}

/* Shared options are parsed first: once their values are removed, the first word is the command
 * name. */
static bool parse_shared_options(struct options *options, char ***words, GError **error)
{
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_set_main_group(context, options_create_group(options));
    g_option_context_set_help_enabled(context, FALSE);
    g_option_context_set_ignore_unknown_options(context, TRUE);
    return g_option_context_parse_strv(context, words, error);
}

/* Execs the `program` of the command called `name`. Returns true if it has none, and false if exec
 * fails. */
static bool exec_command_program(const struct query *query, const char *name, char **argv,
                                 GError **error)
{
    const struct command *command = name ? query_find_command(query, name, NULL) : NULL;
    if (!command || !command->program)
        return true;
    g_autofree char *path = get_installed_path(command->program);
    execv(path, argv);
    return fail(error, "cannot run %s: %s", path, g_strerror(errno));
}

static bool parse_command(struct query *query, struct options *options, char ***words,
                          GError **error)
{
    const char *name = (*words)[1];
    if (name && *name != '-' && !(query->command = query_find_command(query, name, error)))
        return false;
    const struct command *command = query->command;
    g_autofree char *synopsis = command ? format_usage(command) : g_strdup("COMMAND");
    g_autoptr(GOptionContext) context = g_option_context_new(synopsis);
    g_option_context_set_main_group(context, options_create_group(options));
    if (command)
        describe_command(context, command);
    else
        describe_program(context, query->commands);
    if (!g_option_context_parse_strv(context, words, error))
        return false;
    if (!command)
        return fail(error, "no command given; --help lists them");
    query->arguments = *words + 2;
    if (*query->arguments && g_str_equal(*query->arguments, "--"))
        query->arguments++;
    size_t count = g_strv_length((char **)query->arguments);
    if (count < command->min_arguments || count > command->max_arguments)
        return fail(error, "usage: instr-query [OPTION...] %s", synopsis);
    query->limit = options->has_limit ? options->limit : command->default_limit;
    return true;
}

static bool choose_format(struct query *query, GError **error)
{
    const struct command *command = query->command;
    query->format = command->default_format ? command->default_format : "table";
    if (query->options->format)
        query->format = query->options->format;
    g_auto(GStrv) formats = list_formats(command);
    return parse_choice("--format", query->format, (const char *const *)formats, error) >= 0;
}

static bool choose_state(struct query *query, GError **error)
{
    int state = parse_choice("--state", query->options->state, time_state_names, error);
    if (state < 0)
        return false;
    query->state = query->command->flags & TAKES_STATE ? state : STATE_WALL;
    return true;
}

static void show_progress(double fraction, void *)
{
    progress_show(fraction);
}

static bool open_trace(struct query *query, GError **error)
{
    g_autofree char *path = get_default_store_path();
    const char *const fallback[] = {path, NULL};
    char *const *stores = query->options->stores;
    if (!(query->trace = trace_open(stores ? (const char *const *)stores : fallback, error)))
        return false;
    if (!query->options->program_arguments && !(query->command->flags & SHOWS_COMMAND_LINES))
        trace_hide_arguments(query->trace);
    query->trace->on_progress = show_progress;
    return true;
}

static bool check_output_path(const struct query *query, GError **error)
{
    const char *path = query->options->output;
    struct stat target, source;
    for (size_t i = 0; path && !stat(path, &target) && i < query->trace->stores->len; i++) {
        const struct store *store = query->trace->stores->pdata[i];
        if (!stat(store->path, &source) && source.st_dev == target.st_dev &&
            source.st_ino == target.st_ino)
            return fail(error, "%s: the output would overwrite the store that is being queried",
                        path);
    }
    return true;
}

static bool open_output(const struct query *query, struct output *output, GError **error)
{
    if (!output_open(output, query->options->output, error))
        return false;
    const GPtrArray *stores = query->trace->stores;
    g_autofree const char **sources = g_new0(const char *, stores->len + 1);
    for (size_t i = 0; i < stores->len && !(query->command->flags & NO_RECORDED_VALUES); i++)
        sources[i] = ((const struct store *)stores->pdata[i])->path;
    output_inherit_permissions(output, sources);
    return true;
}

static bool execute_query(struct query *query, GError **error)
{
    struct output output;
    if (!open_trace(query, error) || !scope_open(query, error) ||
        !check_output_path(query, error) || !open_output(query, &output, error))
        return false;
    query->output = &output;
    bool succeeded = query_execute(query, error);
    query->output = NULL;
    if (!output_close(&output, succeeded, succeeded ? error : NULL) || !succeeded)
        return false;
    if (output.failure != EPIPE) {
        if (query->empty && !query->explained)
            add_empty_result_note(query);
        if (query->command->event_kind == EVENT_FUNCTION)
            add_untraced_leaves_note(query);
        if (!(query->command->flags & NO_GAP_NOTES)) {
            add_counted_calls_note(query);
            add_gap_notes(query->selection);
        }
        print_notes(query);
    }
    return trace_check(query->trace, error) &&
           (!query->failure_message || fail(error, "%s", query->failure_message));
}

int run_command_line(const struct command *const *commands, char **argv)
{
    setlocale(LC_CTYPE, "");
    g_auto(GStrv) words = g_strdupv(argv);
    g_autoptr(GError) error = NULL;
    struct options options = {};
    struct query query = {.commands = commands, .options = &options};
    int status = EXIT_USAGE;
    if (parse_shared_options(&options, &words, &error) && options.version)
        status = puts("instr-query " INSTR_VERSION) < 0;
    else if (!error && exec_command_program(&query, words[1], argv, &error) &&
             parse_command(&query, &options, &words, &error) && choose_format(&query, &error) &&
             choose_state(&query, &error))
        status = !execute_query(&query, &error);
    if (error)
        print_error("%s", error->message);
    scope_close(&query);
    trace_close(query.trace);
    g_free(query.failure_message);
    options_clear(&options);
    return status;
}
