/* Finds and numbers the sites that the round's configs enable, and reports why others are skipped.
 */
#include "pass/core/plan.h"

#include "pass/config/filter.h"
#include "pass/core/function_selection.h"
#include "pass/core/round.h"
#include "pass/core/site_placement.h"
#include "pass/llvm/values.h"
#include "pass/opportunities/getters.h"

static bool has_enabled_argument(const struct hook *hook, const char *argument_name)
{
    const struct argument *argument = argument_find(hook->opportunity->arguments, argument_name);
    return hook->enabled && argument && hook_has_argument(hook, argument);
}

/* Allocates `*shared_id` on first use. */
static int32_t acquire_id(struct pass *pass, int32_t *shared_id)
{
    if (!*shared_id)
        *shared_id = ++pass->last_id;
    return *shared_id;
}

/* A base pointer's hook has the id of the first access that needs it, even if a filter then rejects
 * that access. Later accesses to the object consume no id for it. */
static void assign_ids(struct site *site, const struct hook *hook, int32_t *shared_id)
{
    if (has_enabled_argument(hook, "id"))
        acquire_id(site->pass, shared_id);
    if (has_enabled_argument(&site->config->hooks[OP_BASE_POINTER_INFO][POST], "id") &&
        has_enabled_argument(hook, "base_pointer_info")) {
        GHashTable *ids = site->function_state->base_tokens;
        LLVMValueRef object = site_get_access_base(site).object;
        if (!g_hash_table_contains(ids, object))
            g_hash_table_insert(ids, object, GINT_TO_POINTER(acquire_id(site->pass, shared_id)));
        site->base_pointer_id = GPOINTER_TO_INT(g_hash_table_lookup(ids, object));
    }
    site->id = *shared_id;
}

/* Merges the arguments of all configs that accept `site`. Returns the reason that a config skipped
 * it, or NULL. */
static const char *apply_configs(struct site *site, int32_t *shared_id)
{
    struct pass *pass = site->pass;
    const struct instr_config *accepting = NULL;
    const char *skip_reason = NULL;
    ptrdiff_t index = site->opportunity - round_get_opportunities(pass);
    for (size_t i = 0; i < pass->config_count; i++) {
        site_set_config(site, pass->configs[i]);
        const struct hook *hook = &site->config->hooks[index][site->position];
        if (!hook->enabled)
            continue;
        if (pass->skip_reasons[i]) {
            skip_reason = pass->skip_reasons[i];
            continue;
        }
        if (is_deselected(site, index)) {
            skip_reason = skip_reason ? skip_reason : "another config's function filter rejects it";
            continue;
        }
        assign_ids(site, hook, shared_id);
        if (!filter_accepts_site(hook->filter, site)) {
            skip_reason = "the filter rejects it";
            continue;
        }
        accepting = site->config;
        site->hook = hook;
        site->is_recorded |= !site->config->count_only;
        site->arguments |= hook->arguments;
    }
    site_set_config(site, accepting);
    return skip_reason;
}

bool site_select(struct site *site, int32_t *shared_id)
{
    const struct instr_options *options = site->pass->options;
    const char *skipped = apply_configs(site, shared_id);
    if (site->hook)
        skipped = check_insertion_point(site);
    else if (!skipped)
        return false;
    if (!skipped && site->pass->sink.get_site_skip_reason)
        skipped = site->pass->sink.get_site_skip_reason(site);
    if (!options->pick && !options->observe)
        return !skipped;
    struct instr_site described = site_describe(site);
    if (!skipped && options->pick && !options->pick(&described, options->data))
        skipped = "the caller did not pick it";
    described.skipped = skipped;
    if (options->observe)
        options->observe(&described, options->data);
    return !skipped;
}

static void plan_site(GArray *plan, struct site site, enum position position, int32_t *shared_id)
{
    site.position = position;
    if (site_select(&site, shared_id))
        g_array_append_val(plan, site);
}

static void plan_pre_and_post(GArray *plan, struct site site)
{
    int32_t shared_id = 0;
    plan_site(plan, site, PRE, &shared_id);
    plan_site(plan, site, POST, &shared_id);
}

static void plan_instructions(GArray *plan, struct site site)
{
    const struct opportunity *enabled[MAX_OPPORTUNITIES];
    const struct opportunity *table = round_get_opportunities(site.pass);
    size_t count = 0;
    for (int i = 0; i < round_count_opportunities(site.pass); i++)
        if (table[i].scope == SCOPE_INSTRUCTION &&
            (round_is_enabled(site.pass, i, PRE) || round_is_enabled(site.pass, i, POST)))
            enabled[count++] = &table[i];
    for (site.ordinal = 0; count && site.ordinal < site.function_state->instructions->len;
         site.ordinal++) {
        site.subject = site.instruction =
            function_get_instruction(site.function_state, site.ordinal);
        for (size_t i = 0; i < count; i++) {
            site.opportunity = enabled[i];
            if (opportunity_is_match(enabled[i], site.instruction))
                plan_pre_and_post(plan, site);
        }
    }
}

static void plan_blocks(GArray *plan, struct site site)
{
    site.opportunity = &round_get_opportunities(site.pass)[OP_BASIC_BLOCK];
    for (site.ordinal = 0; site.ordinal < site.function_state->blocks->len; site.ordinal++) {
        const struct block_range *range = function_get_block(site.function_state, site.ordinal);
        site.subject = LLVMBasicBlockAsValue(range->block);
        site.instruction = function_get_instruction(site.function_state, range->last);
        plan_pre_and_post(plan, site);
    }
}

static void plan_entry_and_exits(GArray *plan, struct site site)
{
    int32_t entry_id = 0, exit_id = 0;
    site.opportunity = &round_get_opportunities(site.pass)[OP_FUNCTION];
    site.subject = site.function_state->function;
    plan_site(plan, site, PRE, &entry_id);
    for (unsigned i = 0; i < site.function_state->blocks->len; i++) {
        site.ordinal = function_get_block(site.function_state, i)->last;
        site.instruction = function_get_instruction(site.function_state, site.ordinal);
        /* In a trace, an exit that never happens would count as a site that never ran. */
        if (!LLVMGetNumSuccessors(site.instruction) &&
            !(site.pass->tracer && LLVMIsAUnreachableInst(site.instruction)))
            plan_site(plan, site, POST, &exit_id);
    }
    site.instruction = site.function_state->added_exit;
    if (site.instruction)
        plan_site(plan, site, POST, &exit_id);
}

GArray *plan_function(struct pass *pass, struct function_state *state)
{
    GArray *plan = g_array_new(false, false, sizeof(struct site));
    struct site site = {.pass = pass, .function_state = state};
    plan_instructions(plan, site);
    plan_blocks(plan, site);
    plan_entry_and_exits(plan, site);
    g_hash_table_remove_all(state->base_tokens);
    return plan;
}
