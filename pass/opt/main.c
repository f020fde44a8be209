/* instr-opt: applies configs to a file of LLVM IR. */
#include "common/error.h"
#include "common/presets.h"
#include "pass/config/config.h"
#include "pass/driver/verification.h"
#include "pass/llvm/ir_file.h"
#include "pass/opt/opt.h"
#include "pass/sinks/hooks/stubs.h"
#include "pass/support/output_file.h"

#include <llvm-c/BitWriter.h>
#include <llvm-c/Support.h>
#include <llvm/Config/llvm-config.h>
#include <locale.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { EXIT_USAGE = 2 };

static struct {
    char **configs, **inputs, *output, *write_config;
    gboolean trace, text, strict, version;
    char *write_stubs, *write_schema, *write_reference, *format;
    gboolean list_sites, wizard;
    char **verifier_plugins;
    gboolean dry_run, verify, retain_knowledge;
} flags;

// clang-format off
static const GOptionEntry entries[] = {
    {"config", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &flags.configs, "A preset or a config file; several apply in order", "CONFIG"},
    {"trace", 0, 0, G_OPTION_ARG_NONE, &flags.trace, "Record events for instrd, and call no hooks", NULL},
    {"output", 'o', 0, G_OPTION_ARG_FILENAME, &flags.output, "Where the result goes (default: stdout)", "FILE"},
    {"text", 'S', 0, G_OPTION_ARG_NONE, &flags.text, "Write text, not bitcode", NULL},
    {"strict", 0, 0, G_OPTION_ARG_NONE, &flags.strict, "Fail if a function cannot be instrumented", NULL},
    {"verifier-plugin", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &flags.verifier_plugins, "A library of checks that each function must pass; may be repeated", "FILE"},
    {"dry-run", 0, 0, G_OPTION_ARG_NONE, &flags.dry_run, "Report each function's sites and growth, and write no IR", NULL},
    {"verify", 0, 0, G_OPTION_ARG_NONE, &flags.verify, "Only run the verifier and its plugins", NULL},
    {"retain-knowledge", 0, 0, G_OPTION_ARG_NONE, &flags.retain_knowledge, "Only add assumes for what each instruction implies", NULL},
    {"write-config", 0, 0, G_OPTION_ARG_FILENAME, &flags.write_config, "Write the full config, or with --config the effective one", "FILE"},
    {"write-stubs", 0, 0, G_OPTION_ARG_FILENAME, &flags.write_stubs, "Write C hooks that print their arguments, and a header beside them", "FILE"},
    {"write-schema", 0, 0, G_OPTION_ARG_FILENAME, &flags.write_schema, "Write the JSON Schema of configs", "FILE"},
    {"write-reference", 0, 0, G_OPTION_ARG_FILENAME, &flags.write_reference, "Write the reference page of configs, in Markdown", "FILE"},
    {"list-sites", 0, 0, G_OPTION_ARG_NONE, &flags.list_sites, "List what would be instrumented, and why a site is left out", NULL},
    {"format", 0, 0, G_OPTION_ARG_STRING, &flags.format, "The format of --list-sites: text (default) or json", "FORMAT"},
    {"wizard", 0, 0, G_OPTION_ARG_NONE, &flags.wizard, "Make a config interactively, starting from --config; -o names it", NULL},
    {"version", 0, 0, G_OPTION_ARG_NONE, &flags.version, "Print the version", NULL},
    {G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &flags.inputs, NULL, "[INPUT]"},
    {},
};
// clang-format on

static void print_diagnostic(void *, enum instr_severity severity, const char *message)
{
    fprintf(stderr, "instr-opt: %s: %s\n", severity == INSTR_ERROR ? "error" : "warning", message);
}

/* Without a handler, LLVM ends the process at an error. */
static void on_diagnostic(LLVMDiagnosticInfoRef diagnostic, void *log)
{
    char *message = LLVMGetDiagInfoDescription(diagnostic);
    if (LLVMGetDiagInfoSeverity(diagnostic) == LLVMDSError)
        log_error(log, "%s", g_strchomp(message));
    else if (LLVMGetDiagInfoSeverity(diagnostic) == LLVMDSWarning)
        log_warning(log, "%s", g_strchomp(message));
    LLVMDisposeMessage(message);
}

static bool is_json_format(void)
{
    return g_strcmp0(flags.format, "json") == 0;
}

static bool is_same_file(const char *first, const char *second)
{
    struct stat first_status, second_status;
    return first && !g_str_equal(first, "-") && !g_str_equal(second, "-") &&
           stat(first, &first_status) == 0 && S_ISREG(first_status.st_mode) &&
           stat(second, &second_status) == 0 && first_status.st_dev == second_status.st_dev &&
           first_status.st_ino == second_status.st_ino;
}

/* An output may replace an input only with its own kind: IR with IR, a config with a config. */
static bool check_outputs(GError **error)
{
    char **replaceable_by_output = flags.wizard ? flags.configs : flags.inputs;
    const struct {
        const char *option, *path;
        char **replaceable;
    } outputs[] = {
        {"-o", flags.output, flags.list_sites ? NULL : replaceable_by_output},
        {"--write-config", flags.write_config, flags.configs},
        {"--write-schema", flags.write_schema, NULL},
        {"--write-reference", flags.write_reference, NULL},
    };
    char **input_lists[] = {flags.inputs, flags.configs, flags.verifier_plugins};
    for (size_t i = 0; i < G_N_ELEMENTS(outputs); i++)
        for (size_t list = 0; list < G_N_ELEMENTS(input_lists); list++)
            for (char **input = input_lists[list]; input && *input; input++)
                if (input_lists[list] != outputs[i].replaceable &&
                    is_same_file(outputs[i].path, *input))
                    return fail(error, "%s would overwrite the input %s", outputs[i].option,
                                *input);
    return true;
}

static bool parse_flags(int argc, char **argv, GError **error)
{
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_set_summary(context,
                                 "Instruments LLVM IR or bitcode. \"-\" is stdin or stdout.");
    g_option_context_set_description(context, "Examples:\n"
                                              "  instr-opt --config mine.json -S in.ll -o out.ll\n"
                                              "  instr-opt --config calls --trace in.bc -o out.bc\n"
                                              "  instr-opt --write-config all.json\n");
    g_option_context_add_main_entries(context, entries, NULL);
    if (!g_option_context_parse(context, &argc, &argv, error))
        return false;
    if (flags.inputs && flags.inputs[1])
        return fail(error, "give one input, not both %s and %s", flags.inputs[0], flags.inputs[1]);
    if (flags.format &&
        !(flags.list_sites && (g_str_equal(flags.format, "text") || is_json_format())))
        return fail(error, "--format is text or json, and goes with --list-sites; got '%s'",
                    flags.format);
    if (flags.wizard && (flags.inputs || (flags.configs && flags.configs[1])))
        return fail(error, "--wizard takes no input, and at most one --config");
    int modes = flags.dry_run + flags.verify + flags.retain_knowledge + flags.list_sites;
    if (modes > 1)
        return fail(error,
                    "give only one of --dry-run, --verify, --retain-knowledge and --list-sites");
    if (flags.retain_knowledge && (flags.configs || flags.trace || flags.verifier_plugins))
        return fail(error, "--retain-knowledge instruments nothing, so it takes no --config, "
                           "--trace or --verifier-plugin");
    bool needs_no_input = flags.write_config || flags.write_stubs || flags.write_schema ||
                          flags.write_reference || flags.wizard || flags.version;
    return flags.inputs || (needs_no_input && !modes) ||
           fail(error, "no input given; --help shows how");
}

static GPtrArray *read_configs(struct log *log)
{
    static char *const traced_by_default[] = {DEFAULT_PRESET, NULL};
    g_autoptr(GError) error = NULL;
    g_auto(GStrv) paths = resolve_config_paths(
        flags.configs || !flags.trace ? flags.configs : traced_by_default, &error);
    if (!paths) {
        log_error(log, "%s", error->message);
        return NULL;
    }
    return configs_read((const char *const *)paths, NULL, log);
}

/* Takes `text`, which is NULL after an error. */
static void write_text(const char *path, char *text, struct log *log)
{
    if (text)
        output_write(path, text, strlen(text), log);
    else
        log->failed = true;
    g_free(text);
}

static void write_descriptions(const GPtrArray *configs, struct log *log)
{
    struct instr_config **list = (struct instr_config **)configs->pdata;
    if (flags.wizard)
        run_wizard(*list, flags.output ? flags.output : "instrumentor_config.json", log);
    if (flags.write_config)
        configs_write(list, configs->len, flags.write_config, log);
    if (flags.write_stubs)
        stubs_write(list, configs->len, flags.write_stubs, log);
    if (flags.write_schema)
        write_text(flags.write_schema, generate_config_schema(), log);
    if (flags.write_reference)
        write_text(flags.write_reference, generate_reference_page(), log);
}

static void write_module(LLVMModuleRef module, struct log *log)
{
    const char *path = flags.output ? flags.output : "-";
    if (flags.text) {
        char *text = LLVMPrintModuleToString(module);
        output_write(path, text, strlen(text), log);
        LLVMDisposeMessage(text);
    } else if (g_str_equal(path, "-") && isatty(STDOUT_FILENO)) {
        log_error(log, "bitcode would garble the terminal; add -S for text, or -o FILE");
    } else {
        LLVMMemoryBufferRef buffer = LLVMWriteBitcodeToMemoryBuffer(module);
        output_write(path, LLVMGetBufferStart(buffer), LLVMGetBufferSize(buffer), log);
        LLVMDisposeMemoryBuffer(buffer);
    }
}

static void process_module(LLVMModuleRef module, struct instr_options options, struct log *log)
{
    if (flags.list_sites) {
        write_text(flags.output ? flags.output : "-", list_sites(module, options, is_json_format()),
                   log);
    } else if (flags.dry_run) {
        report_growth(module, options, log);
    } else if (flags.verify) {
        /* The input may come from any config, so the default one is not assumed. */
        options.config_count = flags.configs ? options.config_count : 0;
        log->failed = !instr_verify(module, &options);
    } else if (flags.retain_knowledge) {
        instr_knowledge_retain(module);
        write_module(module, log);
    } else if (instr_instrument(module, &options)) {
        write_module(module, log);
    } else {
        log->failed = true;
    }
}

static void instrument_input(const GPtrArray *configs, struct log *log)
{
    struct instr_options options = {.configs = (struct instr_config **)configs->pdata,
                                    .config_count = configs->len,
                                    .sink = flags.trace ? INSTR_SINK_TRACE : INSTR_SINK_HOOKS,
                                    .strict = flags.strict,
                                    .reporter = log->reporter};
    options.verifier =
        create_verifier_with_plugins((const char *const *)flags.verifier_plugins, log);
    if (!options.verifier)
        return;
    g_autoptr(GError) error = NULL;
    /* LLVM's upgrade of debug information aborts the process on an invalid module. */
    if (flags.verify)
        LLVMParseCommandLineOptions(
            2, (const char *[]){"instr-opt", "-disable-auto-upgrade-debug-info"}, NULL);
    LLVMContextRef context = LLVMContextCreate();
    LLVMContextSetDiagnosticHandler(context, on_diagnostic, log);
    LLVMModuleRef module =
        (flags.verify ? ir_file_parse : ir_file_read)(context, flags.inputs[0], &error);
    if (!module)
        log_error(log, "%s", error->message);
    else
        process_module(module, options, log);
    LLVMContextDispose(context);
    instr_verifier_free(options.verifier);
}

int main(int argc, char **argv)
{
    setlocale(LC_CTYPE, "");
    g_autoptr(GError) error = NULL;
    if (!parse_flags(argc, argv, &error) || !check_outputs(&error)) {
        print_error("%s", error->message);
        return EXIT_USAGE;
    }
    if (flags.version)
        return puts("instr-opt " INSTR_VERSION " (LLVM " LLVM_VERSION_STRING ")") < 0;

    struct log log = {.reporter = &(struct instr_reporter){.report = print_diagnostic}};
    g_autoptr(GPtrArray) configs = read_configs(&log);
    if (configs)
        write_descriptions(configs, &log);
    if (!log.failed && flags.inputs)
        instrument_input(configs, &log);
    return log.failed;
}
