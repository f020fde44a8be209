/* Emits the site of a base object, once in each function. */
#include "pass/core/base_pointers.h"

#include "pass/context/insertion_points.h"
#include "pass/core/plan.h"
#include "pass/core/rewrite.h"
#include "pass/core/round.h"

/* Like get_entry_insertion_point, but cached, so that many base objects do not each scan the
 * allocas. */
static LLVMValueRef get_cached_entry_point(struct function_state *state)
{
    if (state->last_entry_alloca)
        return LLVMGetNextInstruction(state->last_entry_alloca);
    LLVMValueRef point = get_entry_insertion_point(state);
    state->last_entry_alloca = LLVMGetPreviousInstruction(point);
    return point;
}

void rewrite_base_pointer(const struct site *access, LLVMValueRef object)
{
    struct site site = {.pass = access->pass,
                        .function_state = access->function_state,
                        .opportunity = &round_get_opportunities(access->pass)[OP_BASE_POINTER_INFO],
                        .position = POST,
                        .subject = object,
                        .ordinal = access->ordinal};
    if (access->pass->hooks && !round_is_enabled(access->pass, OP_BASE_POINTER_INFO, POST))
        pass_warn(access->pass, "Base pointer info disabled but required, passing nullptr.");
    if (!site_select(&site, &(int32_t){access->base_pointer_id}))
        return;
    site.before = LLVMIsAInstruction(object)
                      ? make_insertion_point_after(site.function_state, object)
                      : get_cached_entry_point(site.function_state);
    if (site.before && !instr_hazard_before(site.function_state->hazards, site.before))
        rewrite_site(&site);
    /* A hook after an alloca can end the entry block's leading allocas earlier. */
    if (LLVMIsAAllocaInst(object))
        site.function_state->last_entry_alloca = NULL;
    position_builder_at_site(access);
}
