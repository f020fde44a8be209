#include "pass/core/kept_functions.h"

#include "common/demangle/function_match.h"
#include "pass/config/config.h"
#include "pass/context/builder.h"
#include "pass/llvm/ir_iterators.h"
#include "pass/llvm/values.h"
#include "pass/opportunities/source_locations.h"

#include <llvm-c/DebugInfo.h>

/* Some functions compile or link only if they are inlined, such as the wrappers of intrinsics. So
 * a wildcard does not select those that may be of that kind. */
static bool is_kept(struct pass *pass, LLVMValueRef function, const GPtrArray *patterns)
{
    bool needs_name = has_attribute(function, "alwaysinline") ||
                      LLVMGetLinkage(function) == LLVMAvailableExternallyLinkage;
    const char *file = get_source_path(pass, LLVMGetSubprogram(function));
    for (unsigned i = 0; i < patterns->len; i++)
        if (match_function(patterns->pdata[i], get_symbol_name(function), file) >
            (needs_name ? MATCH_WILDCARD : MATCH_NONE))
            return true;
    return false;
}

static void prevent_inlining(const struct pass *pass, LLVMValueRef function)
{
    unsigned always_inline = get_attribute_kind("alwaysinline");
    LLVMRemoveEnumAttributeAtIndex(function, LLVMAttributeFunctionIndex, always_inline);
    LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex, make_attribute(pass, "noinline"));
    /* A caller with __attribute__((flatten)) has that attribute on its calls. */
    for (LLVMUseRef use = LLVMGetFirstUse(function); use; use = LLVMGetNextUse(use))
        if (call_get_target(LLVMGetUser(use)) == function)
            LLVMRemoveCallSiteEnumAttribute(LLVMGetUser(use), LLVMAttributeFunctionIndex,
                                            always_inline);
}

bool keep_functions(LLVMModuleRef module, const struct instr_options *options,
                    const char *const *patterns)
{
    g_autoptr(GPtrArray) all_patterns = g_ptr_array_new();
    for (; *patterns; patterns++)
        g_ptr_array_add(all_patterns, (void *)*patterns);
    for (size_t i = 0; i < options->config_count; i++)
        g_ptr_array_extend(all_patterns, options->configs[i]->keep_functions, NULL, NULL);
    if (!all_patterns->len)
        return false;
    struct pass pass;
    pass_init(&pass, module, options);
    bool has_match = false;
    WALK_FUNCTIONS (function, module) {
        if (!LLVMIsDeclaration(function) && is_kept(&pass, function, all_patterns)) {
            prevent_inlining(&pass, function);
            has_match = true;
        }
    }
    pass_clear(&pass);
    return has_match;
}
