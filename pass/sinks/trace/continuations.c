/* A call may never return, so the lines after it in a counted basic block get their own counter.
 *
 * The block's site holds the lines up to the first call. Each further run of lines that follows a
 * call is a site of the opportunity INSTR_CONTINUATION (proto/abi.h). Calls on one line share one.
 */
#include "pass/context/builder.h"
#include "pass/opportunities/source_locations.h"
#include "pass/sinks/trace/trace.h"

#include <llvm-c/DebugInfo.h>

static void add_continuation(struct pass *pass, const struct function_state *state, unsigned first,
                             unsigned end)
{
    Instr__Layout layout = INSTR__LAYOUT__INIT;
    layout.opportunity = INSTR_CONTINUATION;
    layout.counted = true;
    LLVMValueRef instruction = function_get_instruction(state, first);
    struct source source = {.location = LLVMInstructionGetDebugLoc(instruction)};
    g_autoptr(GPtrArray) others = list_line_locations(state, first, end, source.location);
    position_builder_before(pass, instruction);
    struct pending_event pending = {.placeholder = build_placeholder(pass),
                                    .site =
                                        site_table_add_site(pass->tracer->table, state->function,
                                                            source, others, &layout, NULL),
                                    .counted = true,
                                    .values = g_ptr_array_new()};
    g_hash_table_insert(pass->tracer->pending, pending.placeholder,
                        g_memdup2(&pending, sizeof pending));
}

void add_continuations(const struct site *site)
{
    if (!site_is_segmented(site))
        return;
    const struct block_range *block = function_get_block(site->function_state, site->ordinal);
    unsigned first, next;
    find_segment_end(site->function_state, block, block->first, &first);
    for (; first <= block->last; first = next)
        add_continuation(site->pass, site->function_state, first,
                         find_segment_end(site->function_state, block, first, &next));
}
