/* Runs LLVM's verifier and then the plugins, and formats their reports. */
#include "pass/llvm/ir_iterators.h"
#include "pass/llvm/shim.h"
#include "pass/llvm/values.h"
#include "pass/verifier/registry.h"

#include <glib.h>
#include <llvm-c/Analysis.h>

/* To print one instruction LLVM numbers its whole function, so only the first faults are shown. */
enum { MAX_FAULTS_SHOWN = 5 };

struct run {
    struct instr_check check; /* first, so that a pointer to it leads back here */
    const struct instr_verify_options *options;
    const char *plugin;
    GString *report; /* NULL until the first fault */
    unsigned fault_count;
};

static bool is_hook(const struct instr_check *check, LLVMValueRef value)
{
    const struct run *run = (const struct run *)check;
    if (!value)
        return false;
    LLVMValueRef function = LLVMIsAFunction(value) ? value : call_get_target(value);
    for (const char *const *prefix = run->options->hook_prefixes; function && prefix && *prefix;
         prefix++)
        if (g_str_has_prefix(value_get_name(function), *prefix))
            return true;
    return false;
}

static void append_value(GString *report, LLVMValueRef value)
{
    /* A function would print with its whole body. */
    bool is_function = LLVMIsAFunction(value);
    char *text = is_function ? LLVMPrintTypeToString(LLVMGlobalGetValueType(value))
                             : LLVMPrintValueToString(value);
    g_string_append(report, "\n  ");
    if (is_function)
        g_string_append_printf(report, "@%s: ", value_get_name(value));
    g_string_append(report, g_strstrip(text));
    LLVMDisposeMessage(text);
    if (LLVMIsAInstruction(value) && LLVMGetDebugLocLine(value)) {
        unsigned length;
        const char *file = LLVMGetDebugLocFilename(value, &length);
        g_string_append_printf(report, " ; %.*s:%u", (int)length, file, LLVMGetDebugLocLine(value));
    }
}

G_GNUC_PRINTF(3, 4)
static void append_fault(const struct instr_check *check, const LLVMValueRef *values,
                         const char *format, ...)
{
    struct run *run = (struct run *)check;
    if (++run->fault_count > MAX_FAULTS_SHOWN)
        return;
    run->report = run->report ? g_string_append_c(run->report, '\n') : g_string_new(NULL);
    g_string_append_printf(run->report, "%s: ", run->plugin);
    va_list arguments;
    va_start(arguments, format);
    g_string_append_vprintf(run->report, format, arguments);
    va_end(arguments);
    for (; values && *values; values++)
        append_value(run->report, *values);
}

static void *find_plugin_context(const struct instr_verify_options *options, const char *plugin)
{
    for (const struct instr_plugin_context *entry = options->contexts; entry && entry->plugin;
         entry++)
        if (g_str_equal(entry->plugin, plugin))
            return entry->context;
    return NULL;
}

static void run_plugin(struct run *run, const struct instr_verifier_plugin *plugin)
{
    const struct instr_check *check = &run->check;
    run->plugin = plugin->name;
    run->check.context = find_plugin_context(run->options, plugin->name);
    if (plugin->check_function)
        plugin->check_function(check);
    if (!plugin->check_intrinsic_call && !plugin->check_hook_call)
        return;
    WALK_INSTRUCTIONS (instruction, check->function) {
        LLVMValueRef target = call_get_target(instruction);
        if (target && plugin->check_intrinsic_call &&
            g_str_has_prefix(value_get_name(target), "llvm."))
            plugin->check_intrinsic_call(check, instruction);
        else if (target && plugin->check_hook_call && is_hook(check, target))
            plugin->check_hook_call(check, instruction);
    }
}

static void report_fault(const struct instr_verify_options *options, LLVMValueRef function,
                         char *report)
{
    if (options->on_fault)
        options->on_fault(function, g_strchomp(report), options->data);
}

static bool run_plugins(struct instr_verifier *verifier, LLVMValueRef function,
                        const struct instr_verify_options *options)
{
    struct run run = {
        .check = {LLVMGetGlobalParent(function), function, NULL, is_hook, append_fault},
        .options = options};
    struct read_section read_section = registry_enter(verifier);
    for (const struct plugin_entry *entry = read_section.plugins; entry->plugin; entry++)
        run_plugin(&run, entry->plugin);
    registry_leave(verifier, read_section);
    if (!run.report)
        return true;
    if (run.fault_count > MAX_FAULTS_SHOWN)
        g_string_append_printf(run.report, "\nand %u more", run.fault_count - MAX_FAULTS_SHOWN);
    report_fault(options, function, run.report->str);
    g_string_free(run.report, true);
    return false;
}

static bool run_llvm_verifier(LLVMValueRef function, const struct instr_verify_options *options)
{
    char *report = shim_verify_function(function);
    bool accepted = !*report;
    if (!accepted)
        report_fault(options, function, report);
    LLVMDisposeMessage(report);
    return accepted;
}

static const struct instr_verify_options no_options;

bool instr_verify_function(struct instr_verifier *verifier, LLVMValueRef function,
                           const struct instr_verify_options *options)
{
    options = options ? options : &no_options;
    return run_llvm_verifier(function, options) && run_plugins(verifier, function, options);
}

bool instr_verify_module(struct instr_verifier *verifier, LLVMModuleRef module,
                         const struct instr_verify_options *options)
{
    options = options ? options : &no_options;
    char *report;
    bool is_invalid = LLVMVerifyModule(module, LLVMReturnStatusAction, &report);
    bool accepted = !is_invalid, has_invalid_function = false;
    WALK_FUNCTIONS (function, module) {
        if (is_invalid && !run_llvm_verifier(function, options))
            has_invalid_function = true;
        else if (!run_plugins(verifier, function, options))
            accepted = false;
    }
    if (is_invalid && !has_invalid_function)
        report_fault(options, NULL, report);
    LLVMDisposeMessage(report);
    return accepted;
}
