/* The verifier plugin "hooks": a function with a hook's name must have the hook's signature. */
#include "pass/core/round.h"
#include "pass/llvm/ir_iterators.h"
#include "pass/llvm/values.h"
#include "pass/sinks/hooks/hooks.h"

static const char plugin_name[] = "hooks";

struct expectation {
    const struct instr_config *config;
    const struct hook *hook;
    enum hook_form form;
};

/* A C declaration such as `void f();` leaves the parameters unspecified. */
static bool has_compatible_type(LLVMValueRef function, LLVMTypeRef expected)
{
    LLVMTypeRef type = LLVMGlobalGetValueType(function);
    return type == expected ||
           (LLVMIsDeclaration(function) && LLVMIsFunctionVarArg(type) &&
            !LLVMCountParamTypes(type) && LLVMGetReturnType(type) == LLVMGetReturnType(expected));
}

/* `check->context` maps a hook's name to an array of struct expectation. */
static void check_function(const struct instr_check *check)
{
    const GArray *expectations =
        g_hash_table_lookup(check->context, value_get_name(check->function));
    for (unsigned i = 0; expectations && i < expectations->len; i++) {
        const struct expectation *expectation = &g_array_index(expectations, struct expectation, i);
        struct signature signature;
        hook_get_signature(expectation->hook, expectation->form, &signature);
        if (has_compatible_type(check->function,
                                signature_get_type(&signature, value_get_context(check->function))))
            continue;
        g_autofree char *prototype =
            hook_format_prototype(expectation->config, expectation->hook, expectation->form);
        INSTR_CHECK_FAIL(check, (check->function),
                         "the %s of '%s' disagrees with %s, which calls it as\n  %s;\nbut it is",
                         LLVMIsDeclaration(check->function) ? "declaration" : "definition",
                         value_get_name(check->function), expectation->config->name, prototype);
    }
}

static void add_expectations(GHashTable *expected, const struct instr_config *config,
                             const struct hook *hook)
{
    for (enum hook_form form = FORM_DIRECT; hook->enabled && form < FORM_COUNT; form++) {
        if (!hook_has_form(hook, form))
            continue;
        g_autofree char *name = hook_format_name(config, hook, form);
        if (!g_hash_table_contains(expected, name))
            g_hash_table_insert(expected, g_strdup(name),
                                g_array_new(false, false, sizeof(struct expectation)));
        g_array_append_val(g_hash_table_lookup(expected, name),
                           ((struct expectation){config, hook, form}));
    }
}

static GHashTable *collect_expectations(const struct pass *pass)
{
    GHashTable *expected =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref);
    for (size_t c = 0; c < pass->options->config_count; c++) {
        const struct instr_config *config = pass->options->configs[c];
        if (get_module_skip_reason(pass, config))
            continue;
        for (int i = 0; i < config_count_opportunities(config); i++)
            for (enum position position = PRE; position < POSITION_COUNT; position++)
                add_expectations(expected, config, &config->hooks[i][position]);
    }
    return expected;
}

static void on_fault(LLVMValueRef function, const char *report, void *log)
{
    LLVMModuleRef module = LLVMGetGlobalParent(function);
    log_error(log, "%s: %s", LLVMGetSourceFileName(module, &(size_t){0}), report);
}

/* Reverting a function cannot fix a wrong signature, so this check runs separately from the others.
 */
bool check_hook_signatures(struct pass *pass, LLVMModuleRef module)
{
    static const struct instr_verifier_plugin plugin = {INSTR_VERIFIER_ABI, plugin_name,
                                                        .check_function = check_function};
    g_autoptr(GHashTable) expected = collect_expectations(pass);
    const struct instr_plugin_context contexts[] = {{plugin_name, expected}, {}};
    struct instr_verify_options options = {
        .contexts = contexts, .on_fault = on_fault, .data = &pass->log};
    struct instr_verifier *verifier = instr_verifier_new();
    g_autofree char *error = NULL;
    bool is_valid =
        instr_verifier_add(verifier, &plugin, &error) || log_error(&pass->log, "%s", error);
    WALK_FUNCTIONS (function, module)
        if (g_hash_table_contains(expected, value_get_name(function)))
            is_valid &= instr_verify_function(verifier, function, &options);
    instr_verifier_free(verifier);
    return is_valid;
}
