/* Runs the assume builder over a module, omitting the facts that nearby assumes state. */
#include "pass/knowledge/bundles.h"
#include "pass/knowledge/implied.h"
#include "pass/llvm/ir_iterators.h"
#include "pass/llvm/shim.h"
#include "pass/llvm/values.h"

/* How far apart two instructions may be for one's facts to be trusted at the other. */
enum { MAX_DISTANCE = 15 };

/* For each block, an instr_fact_map of the assumes passed so far. */
static struct instr_fact_map *get_block_map(GHashTable *maps, LLVMBasicBlockRef block)
{
    struct instr_fact_map *map = g_hash_table_lookup(maps, block);
    if (!map)
        g_hash_table_insert(maps, block, map = instr_fact_map_new());
    return map;
}

/* Whether executing `from` always reaches `to`, within MAX_DISTANCE instructions of its block. */
static bool is_guaranteed_to_reach(LLVMValueRef from, LLVMValueRef to)
{
    for (unsigned i = 0; from && i < MAX_DISTANCE; i++, from = LLVMGetNextInstruction(from)) {
        if (from == to)
            return true;
        if (!shim_is_guaranteed_to_continue(from))
            break;
    }
    return false;
}

/* Within a block, a fact is recorded only when it is the strongest yet: the last is the best. */
static const struct instr_fact_range *find_strongest_fact(GHashTable *maps, LLVMBasicBlockRef block,
                                                          struct instr_fact fact)
{
    struct instr_fact_map *map = g_hash_table_lookup(maps, block);
    unsigned count = 0;
    const struct instr_fact_range *ranges =
        map ? instr_fact_map_find(map, fact.value, fact.attribute, &count) : NULL;
    return count ? &ranges[count - 1] : NULL;
}

static void record_assume(GHashTable *maps, LLVMValueRef assume)
{
    LLVMBasicBlockRef block = LLVMGetInstructionParent(assume);
    g_autoptr(GArray) bundles = get_assume_bundles(assume);
    for (unsigned i = 0; i < bundles->len; i++) {
        struct instr_fact fact = g_array_index(bundles, struct bundle, i).fact;
        const struct instr_fact_range *best = find_strongest_fact(maps, block, fact);
        if (!best || best->max < fact.argument)
            fact_map_add(get_block_map(maps, block), assume, fact);
    }
}

static bool strengthen_assume(GHashTable *maps, LLVMValueRef assume, struct instr_fact fact)
{
    g_autoptr(GArray) bundles = get_assume_bundles(assume);
    for (unsigned i = 0; i < bundles->len; i++) {
        const struct bundle *bundle = &g_array_index(bundles, struct bundle, i);
        if (bundle->operand_count != 2 || !bundle->fact.argument ||
            bundle->fact.value != fact.value ||
            !g_str_equal(bundle->fact.attribute, fact.attribute))
            continue;
        LLVMTypeRef i64 = LLVMInt64TypeInContext(value_get_context(assume));
        LLVMSetOperand(assume, bundle->first_operand + 1, LLVMConstInt(i64, fact.argument, false));
        record_assume(maps, assume);
        return true;
    }
    return false;
}

/* Whether an earlier assume states the fact, perhaps after being made stronger for it. */
static bool merge_into_earlier_assume(GHashTable *maps, LLVMValueRef instruction,
                                      struct instr_fact fact)
{
    LLVMBasicBlockRef block = LLVMGetInstructionParent(instruction);
    LLVMBasicBlockRef dominating[] = {LLVMGetEntryBasicBlock(instruction_get_function(instruction)),
                                      shim_get_single_predecessor(block), block};
    const struct instr_fact_range *best = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(dominating); i++) {
        best = find_strongest_fact(maps, dominating[i], fact);
        if (best && best->max >= fact.argument)
            return true;
    }
    return best && is_guaranteed_to_reach(best->assume, instruction) &&
           strengthen_assume(maps, best->assume, fact);
}

static bool retain_instruction(GHashTable *maps, LLVMValueRef instruction)
{
    g_autoptr(GArray) facts = derive_implied_facts(instruction, NULL);
    for (unsigned i = 0; i < facts->len;) {
        struct instr_fact fact = g_array_index(facts, struct instr_fact, i);
        if (fact.value && !LLVMIsConstant(fact.value) &&
            merge_into_earlier_assume(maps, instruction, fact))
            g_array_remove_index(facts, i);
        else
            i++;
    }
    LLVMValueRef assume = assume_insert(facts, instruction);
    if (assume)
        record_assume(maps, assume);
    return assume;
}

unsigned instr_knowledge_retain(LLVMModuleRef module)
{
    unsigned added = 0;
    WALK_FUNCTIONS (function, module) {
        if (has_attribute(function, "optnone"))
            continue;
        g_autoptr(GHashTable) maps =
            g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)instr_fact_map_free);
        WALK_INSTRUCTIONS (instruction, function) {
            if (!LLVMIsATerminatorInst(instruction))
                added += retain_instruction(maps, instruction);
            if (instr_is_assume(instruction))
                record_assume(maps, instruction);
        }
    }
    return added;
}
