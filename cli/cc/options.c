#include "cli/cc/options.h"

#include "cli/cc/default_clang.h"
#include "cli/cc/instrumentor_options.h"
#include "cli/cc/response_files.h"
#include "common/error.h"
#include "common/presets.h"

#include <errno.h>

#define OPTION_PREFIX "--instr-"

static gboolean parse_print_flags_option(const char *name, const char *value, void *data,
                                         GError **error)
{
    struct options *options = data;
    if (!value || g_str_equal(value, "compile"))
        options->printed_steps |= STEP_COMPILE;
    if (!value || g_str_equal(value, "link"))
        options->printed_steps |= STEP_LINK;
    return options->printed_steps || fail(error, "%s: '%s' is not compile or link", name, value);
}

static GOptionContext *create_option_context(struct options *options)
{
    // clang-format off
    const GOptionEntry entries[] = {
        {"instr-config", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->configs, "A preset or a config file; may be repeated (default: $INSTR_CONFIG, or " DEFAULT_PRESET ")", "CONFIG"},
        {"instr-keep", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->kept_functions, "Do not inline these functions, so that their calls are traced; may be repeated", "PATTERN"},
        {"instr-hooks", 0, 0, G_OPTION_ARG_NONE, &options->hooks, "Call your own hooks, and record no trace", NULL},
        {"instr-strict", 0, 0, G_OPTION_ARG_NONE, &options->strict, "Fail if a function cannot be instrumented", NULL},
        {"instr-verifier-plugin", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->verifier_plugins, "A library of checks that each instrumented function must pass; may be repeated", "FILE"},
        {"instr-clang", 0, 0, G_OPTION_ARG_FILENAME, &options->clang, "Run this clang, of the same major version", "PROGRAM"},
        {"instr-print-flags", 0, G_OPTION_FLAG_OPTIONAL_ARG, G_OPTION_ARG_CALLBACK, parse_print_flags_option, "Print the flags to give clang yourself; STEP is compile or link (default: both)", "STEP"},
        {"instr-help", 0, 0, G_OPTION_ARG_NONE, &options->help, "Print this; --help adds clang's options", NULL},
        {},
    };
    // clang-format on
    g_autofree char *summary = g_strdup_printf(
        "Compiles and links programs that can be traced.\nIt takes all the arguments of %s.",
        default_clang);
    g_autofree char *examples = g_strdup_printf(
        "Examples:\n"
        "  %1$s -O2 -g app.%2$s -o app\n"
        "  %1$s --instr-config=memory app.%2$s -o app\n"
        "  %3$s $(%1$s --instr-print-flags) app.%2$s -o app\n"
        "  CC=instr-cc CXX=instr-c++ ./configure\n",
        program_invocation_short_name, strchr(default_clang, '+') ? "cpp" : "c", default_clang);
    GOptionContext *context = g_option_context_new("[CLANG ARGUMENT...]");
    g_option_context_set_help_enabled(context, FALSE);
    g_option_context_set_summary(context, summary);
    g_option_context_set_description(context, examples);
    g_option_context_set_main_group(context, g_option_group_new(NULL, NULL, NULL, options, NULL));
    g_option_context_add_main_entries(context, entries, NULL);
    return context;
}

/* Returns argv[0] and the --instr- options if `own` is true, or else all other words. */
static GStrv select_words(char *const *argv, bool own)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    for (char *const *word = argv; *word; word++)
        if (own == (word == argv || g_str_has_prefix(*word, OPTION_PREFIX)))
            g_strv_builder_add(words, *word);
    return g_strv_builder_end(words);
}

bool options_parse(struct options *options, char **argv, GError **error)
{
    *options = (struct options){0};
    g_auto(GStrv) original = expand_response_files(argv);
    g_auto(GStrv) all = translate_instrumentor_options(original, error);
    if (!all)
        return false;
    g_auto(GStrv) own = select_words(all, true), own_outside_files = select_words(argv, true);
    options->expanded = select_words(all, false);
    options->arguments = g_strv_length(own) == g_strv_length(own_outside_files)
                             ? select_words(argv, false)
                             : write_response_file(options->expanded, error);
    g_autoptr(GOptionContext) context = create_option_context(options);
    if (!options->arguments || !g_option_context_parse_strv(context, &own, error))
        return false;
    options->help_text = g_option_context_get_help(context, TRUE, NULL);
    if (!options->clang)
        options->clang = g_strdup(default_clang);
    return true;
}

void options_clear(struct options *options)
{
    g_strfreev(options->configs);
    g_strfreev(options->kept_functions);
    g_strfreev(options->verifier_plugins);
    g_free(options->clang);
    g_free(options->help_text);
    g_strfreev(options->arguments);
    g_strfreev(options->expanded);
}
