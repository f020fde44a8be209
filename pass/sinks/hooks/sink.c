/* One config's round over a module, function by function. */
#include "pass/core/base_pointers.h"
#include "pass/core/plan.h"
#include "pass/core/rewrite.h"
#include "pass/core/round.h"
#include "pass/core/startup.h"
#include "pass/sinks/hooks/hooks.h"

#include <instr/gep.h>

static const char *get_function_skip_reason(const struct pass *pass, LLVMValueRef function)
{
    return is_runtime_symbol(&pass->hooks->runtime, function)
               ? "the function is part of the runtime"
               : NULL;
}

static void rewrite_function(struct pass *pass, struct function_state *state)
{
    bool is_included = round_select_function(pass, state->function);
    if (!is_included && !pass->options->observe)
        return;
    instr_sandbox_save(pass->sandbox, state->function);
    function_begin_round(state);
    if (is_included && should_balance_exits(pass, state))
        route_exceptions_to_exit(pass, state);
    g_autoptr(GArray) plan = plan_function(pass, state);
    /* Hooks replace pointers, so the bases that planning found will not last. */
    instr_bases_free(state->bases);
    state->bases = instr_bases_new(pass->module);
    rewrite_plan(state, plan);
    function_end_round(state);
    instr_sandbox_accept(pass->sandbox);
}

void hooks_rewrite(struct pass *pass)
{
    pass->sink = (struct sink){
        .get_function_skip_reason = get_function_skip_reason,
        .get_site_skip_reason = hooks_get_site_skip_reason,
        .emit = hooks_emit,
        .emit_base_pointer_site = rewrite_base_pointer,
        .intern_string = hooks_intern_string,
        .intern_struct = hooks_intern_struct,
        .replace_global_address = add_shadow,
    };
    rewrite_startup(pass);
    for (unsigned i = 0; i < pass->function_states->len; i++) {
        rewrite_shadowed_uses(pass, pass->function_states->pdata[i]);
        rewrite_function(pass, pass->function_states->pdata[i]);
    }
}
