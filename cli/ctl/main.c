/* instr-ctl: reads the command line and runs one command. */
#include "cli/ctl/process_commands.h"
#include "cli/ctl/status.h"
#include "cli/ctl/store_commands.h"
#include "common/units.h"

#include <locale.h>

enum { EXIT_USAGE = 2 };
#define DEFAULT_TIMEOUT_NS (10 * NS_PER_SECOND)
#define UNLIMITED UINT32_MAX

static const struct command {
    const char *name, *arguments, *summary;
    uint32_t min_arguments, max_arguments;
    const char *options; /* besides --socket and --timeout */
    command_function *run;
} commands[] = {
    {"status", "", "Rates, overhead, losses and the store's size", 0, 0, "--pid --format",
     run_status},
    {"pause", "", "Stop recording", 0, 0, "--pid", run_pause},
    {"resume", "", "Record again", 0, 0, "--pid", run_resume},
    {"snapshot", "", "Store what the flight recorder holds", 0, 0, "--pid", run_snapshot},
    {"disable", " PATTERN", "Stop recording these functions; * and ? are wildcards", 1, 1, "--pid",
     run_disable},
    {"enable", " PATTERN", "Record them again", 1, 1, "--pid", run_enable},
    {"time", " PATTERN", "Time every call of these functions", 1, 1, "--pid --off", run_time},
    {"label", " [RUN] TEXT", "Name a run; by default the latest", 1, 2, "--db --pid", run_label},
    {"keep", " [RUN...]", "Exempt runs from --max-size and --max-age", 0, UNLIMITED,
     "--db --pid --off", run_keep},
    {"delete", " RUN...", "Delete finished runs", 0, UNLIMITED, "--db --pid", run_delete},
    {"gc", "", "Drop the oldest events, and shrink the file", 0, 0, "--db --max-size --max-age",
     run_gc},
    {},
};

/* The options whose values still need parsing. */
struct raw_options {
    char *pid, *timeout, *max_size, *max_age;
    gboolean version;
};

static GOptionContext *create_option_context(struct context *context,
                                             struct raw_options *raw_options)
{
    const GOptionArg text = G_OPTION_ARG_FILENAME; /* passed on whatever the locale */
    const GOptionEntry entries[] = {
        {"socket", 0, 0, text, &context->socket, "The daemon (default: as for instrd)", "PATH"},
        {"db", 0, 0, text, &context->db, "The store (default: the daemon's, or as for instrd)",
         "FILE"},
        {"pid", 0, 0, text, &raw_options->pid, "Only this process, or the run that it is in",
         "PID"},
        {"format", 0, 0, text, &context->format, "status: table, json or prometheus", "FORMAT"},
        {"off", 0, 0, G_OPTION_ARG_NONE, &context->off, "keep, time: undo it", NULL},
        {"max-size", 0, 0, text, &raw_options->max_size, "gc: make the store this small, say 2G",
         "SIZE"},
        {"max-age", 0, 0, text, &raw_options->max_age, "gc: drop events older than this, say 7d",
         "TIME"},
        {"timeout", 0, 0, text, &raw_options->timeout,
         "Wait this long for the daemon, or for readers of deleted data (default: 10s)", "TIME"},
        {"version", 0, 0, G_OPTION_ARG_NONE, &raw_options->version, "Print the version", NULL},
        {},
    };
    g_autoptr(GString) summary =
        g_string_new("Controls instrd and maintains its store.\n\nCommands:");
    for (const struct command *command = commands; command->name; command++) {
        g_autofree char *usage = g_strconcat(command->name, command->arguments, NULL);
        g_string_append_printf(summary, "\n  %-20s %s", usage, command->summary);
    }
    GOptionContext *option_context = g_option_context_new("COMMAND");
    g_option_context_set_summary(option_context, summary->str);
    g_option_context_set_description(option_context, "Examples:\n"
                                                     "  instr-ctl status\n"
                                                     "  instr-ctl disable 'json_*' --pid 4242\n"
                                                     "  instr-ctl gc --max-age 7d\n");
    g_option_context_add_main_entries(option_context, entries, NULL);
    return option_context;
}

static bool prefix_error_with_option(const char *name, GError **error)
{
    g_prefix_error(error, "%s: ", name);
    return false;
}

static bool parse_option_values(struct context *context, const struct raw_options *raw_options,
                                GError **error)
{
    uint64_t pid = 0;
    if (raw_options->pid &&
        !g_ascii_string_to_unsigned(raw_options->pid, 10, 1, INT32_MAX, &pid, NULL))
        return fail(error, "--pid: '%s' is not a process id", raw_options->pid);
    context->pid = pid;
    if (raw_options->timeout && !parse_duration(raw_options->timeout, &context->timeout_ns, error))
        return prefix_error_with_option("--timeout", error);
    if (raw_options->max_age &&
        !parse_duration(raw_options->max_age, &context->limits.max_age_ns, error))
        return prefix_error_with_option("--max-age", error);
    if (raw_options->max_size &&
        !(parse_size(raw_options->max_size, &context->limits.max_bytes, error) &&
          retention_validate_limits(context->limits, error)))
        return prefix_error_with_option("--max-size", error);
    return true;
}

static bool validate_usage(const struct command *command, const struct context *context,
                           const struct raw_options *raw_options, GError **error)
{
    const struct {
        const char *name;
        bool is_present;
    } options[] = {
        {"--db", context->db},
        {"--pid", raw_options->pid},
        {"--format", context->format},
        {"--off", context->off},
        {"--max-size", raw_options->max_size},
        {"--max-age", raw_options->max_age},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(options); i++)
        if (options[i].is_present && !strstr(command->options, options[i].name))
            return fail(error, "%s takes no %s; its options are --socket --timeout %s",
                        command->name, options[i].name, command->options);
    uint32_t count = g_strv_length(context->arguments);
    return (count >= command->min_arguments && count <= command->max_arguments) ||
           fail(error, "usage: instr-ctl [OPTION...] %s%s", command->name, command->arguments);
}

static const struct command *find_command(struct context *context, char **words, GError **error)
{
    /* GLib leaves the "--" before arguments that look like options. */
    for (char **word = words; *word; word++) {
        if (g_str_equal(*word, "--")) {
            g_free(*word);
            memmove(word, word + 1, (g_strv_length(word + 1) + 1) * sizeof *word);
            break;
        }
    }
    if (!*words) {
        fail(error, "no command given; --help lists them");
        return NULL;
    }
    context->arguments = words + 1;
    for (const struct command *command = commands; command->name; command++)
        if (g_str_equal(command->name, *words))
            return command;
    fail(error, "there is no command '%s'; --help lists them", *words);
    return NULL;
}

static bool run_command(const struct command *command, struct context *context, GError **error)
{
    if (!output_open(&context->output, NULL, error))
        return false;
    bool succeeded = command->run(context, error);
    return output_close(&context->output, succeeded, succeeded ? error : NULL) && succeeded;
}

int main(int, char **argv)
{
    setlocale(LC_CTYPE, "");
    g_auto(GStrv) words = g_strdupv(argv);
    g_autoptr(GError) error = NULL;
    struct context context = {.timeout_ns = DEFAULT_TIMEOUT_NS};
    struct raw_options raw_options = {};
    g_autoptr(GOptionContext) option_context = create_option_context(&context, &raw_options);
    const struct command *command;
    int status = EXIT_USAGE;
    if (g_option_context_parse_strv(option_context, &words, &error) && raw_options.version)
        status = puts("instr-ctl " INSTR_VERSION) < 0;
    else if (!error && (command = find_command(&context, words + 1, &error)) &&
             validate_usage(command, &context, &raw_options, &error) &&
             parse_option_values(&context, &raw_options, &error))
        status = !run_command(command, &context, &error);
    if (error)
        print_error("%s", error->message);
    char *texts[] = {context.socket,      context.db,           context.format,     raw_options.pid,
                     raw_options.timeout, raw_options.max_size, raw_options.max_age};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
    return status;
}
