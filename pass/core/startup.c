/* The constructor and the destructor that hold the sites of the module and of its globals. */
#include "pass/core/startup.h"

#include "pass/context/builder.h"
#include "pass/context/insertion_points.h"
#include "pass/context/slots.h"
#include "pass/core/plan.h"
#include "pass/core/rewrite.h"
#include "pass/core/round.h"
#include "pass/llvm/shim.h"
#include "pass/llvm/values.h"

#include <llvm-c/Comdat.h>

/* The runtime must register a traced module before any of the program's constructors runs. */
enum { HOOKS_PRIORITY = 1000, TRACE_PRIORITY = 0 };

struct function_state *startup_new(struct pass *pass, enum position position, const char *prefix)
{
    g_autofree char *name = g_strconcat(prefix, position == PRE ? "ctor" : "dtor", NULL);
    LLVMTypeRef type = LLVMFunctionType(LLVMVoidTypeInContext(pass->context), NULL, 0, false);
    LLVMValueRef function = begin_definition(pass, name, type);
    LLVMSetLinkage(function, LLVMPrivateLinkage);
    LLVMBuildRetVoid(pass->builder);
    struct function_state *state = function_state_new(function);
    function_begin_round(state);
    g_ptr_array_add(pass->startups[position], state);
    return state;
}

static bool is_program_data(const struct pass *pass, LLVMValueRef global)
{
    const char *name = value_get_name(global);
    for (size_t i = 0; i < pass->config_count; i++)
        if (g_str_has_prefix(name, pass->configs[i]->runtime_prefix))
            return false;
    /* The linker may discard a local member of a comdat, and then rejects references to it. */
    return !g_str_has_prefix(name, "llvm.") &&
           g_strcmp0(LLVMGetSection(global), "llvm.metadata") != 0 &&
           !(LLVMGetComdat(global) && is_local_symbol(global));
}

/* The destructor's sites run in the reverse of the order they are emitted in. */
static void rewrite_startup_site(struct function_state *state, struct site site)
{
    int32_t shared_id = 0;
    site.function_state = state;
    if (!state || !site_select(&site, &shared_id))
        return;
    site.before = site.position == PRE ? function_get_instruction(state, 0)
                                       : get_entry_insertion_point(state);
    rewrite_site(&site);
    slots_release(state->slots);
}

void rewrite_startup(struct pass *pass)
{
    if (!round_select_function(pass, NULL))
        return;
    struct function_state *function_states[POSITION_COUNT] = {};
    struct site site = {.pass = pass, .opportunity = &round_get_opportunities(pass)[OP_MODULE]};
    for (site.position = PRE; site.position < POSITION_COUNT; site.position++) {
        if (round_is_enabled(pass, OP_MODULE, site.position) ||
            round_is_enabled(pass, OP_GLOBAL, site.position))
            function_states[site.position] = startup_new(
                pass, site.position, pass->tracer ? "__instr_" : pass->configs[0]->runtime_prefix);
        rewrite_startup_site(function_states[site.position], site);
    }
    site.opportunity = &round_get_opportunities(pass)[OP_GLOBAL];
    for (site.position = PRE; site.position < POSITION_COUNT; site.position++) {
        for (unsigned i = 0; i < pass->globals->len; i++) {
            site.subject = pass->globals->pdata[i];
            if (is_program_data(pass, site.subject))
                rewrite_startup_site(function_states[site.position], site);
        }
    }
}

void startups_register(struct pass *pass)
{
    for (enum position position = PRE; position < POSITION_COUNT; position++) {
        for (unsigned i = 0; i < pass->startups[position]->len; i++) {
            const struct function_state *state = pass->startups[position]->pdata[i];
            (position == PRE ? shim_add_constructor : shim_add_destructor)(
                state->function,
                pass->options->sink == INSTR_SINK_TRACE ? TRACE_PRIORITY : HOOKS_PRIORITY);
        }
    }
}
