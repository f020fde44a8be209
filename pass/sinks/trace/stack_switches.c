/* Finds the functions that switch to another stack: those of fiber libraries by name, and the
 * module's own by their assembly. */
#include "pass/llvm/ir_iterators.h"
#include "pass/llvm/values.h"
#include "pass/sinks/trace/trace.h"

static const char *const library_switch_functions[] = {
    "swapcontext",             /* libc */
    "setcontext",              /* libc */
    "libucontext_swapcontext", /* libucontext */
    "libucontext_setcontext",  /* libucontext */
    "jump_fcontext",           /* Boost.Context */
    "ontop_fcontext",          /* Boost.Context */
    "co_switch",               /* libco */
    "coro_transfer",           /* libcoro */
};

/* A label, or a load of the stack pointer from anything but the frame pointer. */
static const char pattern[] = "([A-Za-z_][\\w.$]*):|"
                              "\\b(?:mov|xchg)q?\\s++(?!%+rbp)[^;\\n]*,\\s*%+rsp\\b|"
                              "\\bmov\\s+r?sp\\s*,\\s*+(?!rbp|x29|fp)";

/* The code belongs to `function` until a label names another. */
static void search_assembly(struct pass *pass, GHashTable *found, LLVMValueRef function,
                            const char *code, size_t length)
{
    if (!length)
        return;
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match_full(regex, code, length, 0, 0, &match, NULL); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_autofree char *label = g_match_info_fetch(match, 1);
        if (!label || !*label)
            g_hash_table_add(found, function);
        else if (LLVMGetNamedFunction(pass->module, label))
            function = LLVMGetNamedFunction(pass->module, label);
    }
}

GHashTable *find_stack_switch_functions(struct pass *pass)
{
    GHashTable *found = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(library_switch_functions); i++)
        g_hash_table_add(found, LLVMGetNamedFunction(pass->module, library_switch_functions[i]));
    size_t length;
    const char *code = LLVMGetModuleInlineAsm(pass->module, &length);
    search_assembly(pass, found, NULL, code, length);
    WALK_FUNCTIONS (function, pass->module) {
        if (!has_attribute(function, "naked"))
            continue;
        WALK_INSTRUCTIONS (instruction, function) {
            if (!is_call_instruction(instruction) ||
                !LLVMIsAInlineAsm(LLVMGetCalledValue(instruction)))
                continue;
            code = LLVMGetInlineAsmAsmString(LLVMGetCalledValue(instruction), &length);
            search_assembly(pass, found, function, code, length);
        }
    }
    g_hash_table_remove(found, NULL);
    return found;
}
