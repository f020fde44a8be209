/* Answers what is proven about a pointer at an instruction.
 *
 * Being nonnull or aligned is a property of the value, but memory can be freed. So instructions are
 * grouped in epochs that no call able to free memory divides, and a dereferenceable fact holds only
 * in the epoch in which it was stated. Epoch 0 is all that no such call can precede. */
#include "instr/gep.h"
#include "pass/knowledge/bundles.h"
#include "pass/knowledge/implied.h"
#include "pass/llvm/ir_iterators.h"
#include "pass/llvm/shim.h"
#include "pass/llvm/values.h"

/* For one fact, a query tries the first MAX_ASSUMES assumes, and that many on each side of it. */
enum { MAX_ASSUMES = 16 };

struct position {
    unsigned order, epoch;
};

struct instr_knowledge {
    LLVMValueRef function;
    LLVMTargetDataRef layout;
    GArray *epochs;     /* by order, which counts from 1 */
    GHashTable *orders; /* instruction -> its order */
    struct instr_fact_map *facts;
    struct shim_dominators *dominators; /* NULL if the function has no assume */
};

static bool can_free_memory(LLVMValueRef instruction)
{
    /* Another thread may free memory once this one has synchronized with it. */
    if (LLVMIsAFenceInst(instruction) || LLVMIsAAtomicRMWInst(instruction) ||
        LLVMIsAAtomicCmpXchgInst(instruction))
        return true;
    if (LLVMIsAStoreInst(instruction))
        return LLVMGetOrdering(instruction) > LLVMAtomicOrderingMonotonic;
    if (!is_call_instruction(instruction) || instr_is_assume(instruction))
        return false;
    /* LLVM infers nofree even for a body that synchronizes. It gives the C library's functions no
     * nosync, though. */
    LLVMValueRef callee = call_get_target(instruction);
    return !call_get_attribute(instruction, LLVMAttributeFunctionIndex, "nofree") ||
           (callee && !LLVMIsDeclaration(callee) &&
            !call_get_attribute(instruction, LLVMAttributeFunctionIndex, "nosync"));
}

/* The set of blocks that can be entered after memory was freed. */
static GHashTable *find_blocks_after_free(LLVMValueRef function)
{
    GHashTable *after = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) pending = g_ptr_array_new();
    WALK_BLOCKS (block, function) {
        LLVMValueRef instruction = LLVMGetFirstInstruction(block);
        while (instruction && !can_free_memory(instruction))
            instruction = LLVMGetNextInstruction(instruction);
        if (instruction)
            g_ptr_array_add(pending, block);
    }
    for (unsigned i = 0; i < pending->len; i++) {
        LLVMValueRef terminator = LLVMGetBasicBlockTerminator(pending->pdata[i]);
        for (unsigned s = 0; s < LLVMGetNumSuccessors(terminator); s++)
            if (g_hash_table_add(after, LLVMGetSuccessor(terminator, s)))
                g_ptr_array_add(pending, LLVMGetSuccessor(terminator, s));
    }
    return after;
}

static void index_assume(struct instr_knowledge *knowledge, LLVMValueRef assume)
{
    if (!knowledge->dominators)
        knowledge->dominators = shim_dominators_new(knowledge->function);
    instr_fact_map_fill(knowledge->facts, assume);
    LLVMValueRef condition = LLVMGetOperand(assume, 0);
    if (!LLVMIsAICmpInst(condition) || LLVMGetICmpPredicate(condition) != LLVMIntNE)
        return;
    for (unsigned side = 0; side < 2; side++)
        if (LLVMIsAConstantPointerNull(LLVMGetOperand(condition, side)))
            fact_map_add(knowledge->facts, assume,
                         (struct instr_fact){"nonnull", LLVMGetOperand(condition, !side), 0});
}

struct instr_knowledge *instr_knowledge_new(LLVMValueRef function)
{
    struct instr_knowledge *knowledge = g_new(struct instr_knowledge, 1);
    *knowledge = (struct instr_knowledge){
        .function = function,
        .layout = LLVMGetModuleDataLayout(LLVMGetGlobalParent(function)),
        .epochs = g_array_new(false, false, sizeof(unsigned)),
        .orders = g_hash_table_new(NULL, NULL),
        .facts = instr_fact_map_new(),
    };
    g_autoptr(GHashTable) after_free = find_blocks_after_free(function);
    unsigned last_epoch = 0;
    WALK_BLOCKS (block, function) {
        unsigned epoch = g_hash_table_contains(after_free, block) ? ++last_epoch : 0;
        WALK_BLOCK (instruction, block) {
            g_array_append_val(knowledge->epochs, epoch);
            g_hash_table_insert(knowledge->orders, instruction,
                                GUINT_TO_POINTER(knowledge->epochs->len));
            if (instr_is_assume(instruction))
                index_assume(knowledge, instruction);
            if (can_free_memory(instruction))
                epoch = ++last_epoch;
        }
    }
    return knowledge;
}

void instr_knowledge_free(struct instr_knowledge *knowledge)
{
    if (!knowledge)
        return;
    g_array_unref(knowledge->epochs);
    g_hash_table_unref(knowledge->orders);
    instr_fact_map_free(knowledge->facts);
    shim_dominators_free(knowledge->dominators);
    g_free(knowledge);
}

/* An instruction that is newer than the index has order 0, and an epoch of its own. */
static struct position get_position(const struct instr_knowledge *knowledge,
                                    LLVMValueRef instruction)
{
    unsigned order = GPOINTER_TO_UINT(g_hash_table_lookup(knowledge->orders, instruction));
    return (struct position){order, order ? g_array_index(knowledge->epochs, unsigned, order - 1)
                                          : UINT_MAX};
}

struct pointer_query {
    const struct instr_knowledge *knowledge;
    LLVMValueRef instruction;
    struct position position;
};

static bool is_assume_dominating(const struct pointer_query *query, LLVMValueRef assume,
                                 bool in_same_epoch)
{
    struct position position = get_position(query->knowledge, assume);
    if (!query->position.order || (in_same_epoch && position.epoch != query->position.epoch))
        return false;
    LLVMBasicBlockRef from = LLVMGetInstructionParent(assume);
    LLVMBasicBlockRef to = LLVMGetInstructionParent(query->instruction);
    return from == to ? position.order < query->position.order
                      : shim_is_dominator(query->knowledge->dominators, from, to);
}

/* The largest argument of `attribute` in the assumes that dominate the query: 0 if there is none,
 * and 1 for an attribute with no argument. */
static uint64_t get_assumed_argument(const struct pointer_query *query, LLVMValueRef value,
                                     const char *attribute, bool is_memory_fact)
{
    unsigned count;
    const struct instr_fact_range *ranges =
        instr_fact_map_find(query->knowledge->facts, value, attribute, &count);
    unsigned earlier = 0;
    for (unsigned end = count; earlier < end;) {
        unsigned middle = (earlier + end) / 2;
        if (get_position(query->knowledge, ranges[middle].assume).order < query->position.order)
            earlier = middle + 1;
        else
            end = middle;
    }
    uint64_t best = 0;
    for (unsigned i = 0; i < count && i < earlier + MAX_ASSUMES; i++) {
        if (i == MAX_ASSUMES && earlier > 2 * MAX_ASSUMES)
            i = earlier - MAX_ASSUMES;
        if (is_assume_dominating(query, ranges[i].assume, is_memory_fact))
            best = MAX(best, g_str_equal(attribute, "nonnull") ? 1 : ranges[i].max);
    }
    return best;
}

/* The number in a load's metadata, as attribute_get_number gives an attribute's. */
static uint64_t get_metadata_number(LLVMValueRef load, const char *name)
{
    unsigned kind = LLVMGetMDKindIDInContext(value_get_context(load), name, strlen(name));
    LLVMValueRef node = LLVMGetMetadata(load, kind);
    if (!node)
        return 0;
    return LLVMGetMDNodeNumOperands(node) ? LLVMConstIntGetZExtValue(LLVMGetOperand(node, 0)) : 1;
}

/* The largest argument of `attribute` that the definition of `value`, or an assume, states. */
static uint64_t get_stated_argument(const struct pointer_query *query, LLVMValueRef value,
                                    const char *attribute, bool is_memory_fact)
{
    uint64_t number = 0;
    unsigned epoch = 0;
    if (LLVMIsAArgument(value)) {
        number = attribute_get_number(argument_get_attribute(value, attribute));
    } else if (LLVMIsALoadInst(value)) {
        number = get_metadata_number(value, attribute);
        epoch = get_position(query->knowledge, value).epoch;
    } else if (is_call_instruction(value)) {
        number =
            attribute_get_number(call_get_attribute(value, LLVMAttributeReturnIndex, attribute));
        LLVMValueRef next = LLVMGetNextInstruction(value);
        epoch = get_position(query->knowledge, next ? next : value).epoch;
    }
    if (is_memory_fact && (epoch != query->position.epoch || !query->position.order))
        number = 0;
    uint64_t from_assumes = get_assumed_argument(query, value, attribute, is_memory_fact);
    return MAX(number, from_assumes);
}

static uint64_t get_type_size(const struct pointer_query *query, LLVMTypeRef type)
{
    return LLVMTypeIsSized(type) ? shim_get_alloc_size(query->knowledge->layout, type) : 0;
}

/* The facts that follow from `value` being an alloca, a global or a byval argument. */
static struct instr_known get_variable_facts(const struct pointer_query *query, LLVMValueRef value)
{
    struct instr_known known = {false, 1, 0};
    LLVMAttributeRef byval = LLVMIsAArgument(value) ? argument_get_attribute(value, "byval") : NULL;
    if (byval) {
        known.dereferenceable = get_type_size(query, LLVMGetTypeAttributeValue(byval));
    } else if (LLVMIsAAllocaInst(value)) {
        LLVMValueRef count = LLVMGetOperand(value, 0);
        if (LLVMIsAConstantInt(count))
            known.dereferenceable =
                get_type_size(query, LLVMGetAllocatedType(value)) * LLVMConstIntGetZExtValue(count);
        known.align = MAX(LLVMGetAlignment(value), 1);
    } else if (LLVMIsAGlobalVariable(value) && LLVMGetLinkage(value) != LLVMExternalWeakLinkage) {
        known.dereferenceable = get_type_size(query, LLVMGlobalGetValueType(value));
        known.align = MAX(LLVMGetAlignment(value), 1);
    } else if (!LLVMIsAFunction(value) || LLVMGetLinkage(value) == LLVMExternalWeakLinkage) {
        return known;
    }
    known.nonnull = !is_null_valid(query->instruction, value);
    return known;
}

static struct instr_known get_value_facts(const struct pointer_query *query, LLVMValueRef value)
{
    struct instr_known known = get_variable_facts(query, value);
    uint64_t align = get_stated_argument(query, value, "align", false);
    uint64_t bytes = get_stated_argument(query, value, "dereferenceable", true);
    known.nonnull = known.nonnull || get_stated_argument(query, value, "nonnull", false) ||
                    (get_stated_argument(query, value, "dereferenceable", false) &&
                     !is_null_valid(query->instruction, value));
    uint64_t bytes_if_nonnull =
        known.nonnull ? get_stated_argument(query, value, "dereferenceable_or_null", true) : 0;
    known.align = MAX(known.align, align);
    known.dereferenceable = MAX(known.dereferenceable, MAX(bytes, bytes_if_nonnull));
    return known;
}

/* How the queried pointer relates to one that it was computed from. */
struct relation {
    bool keeps_nonnull, has_offset;
    int64_t offset;
    uint64_t offset_alignment;
};

struct instr_known instr_known_at(struct instr_knowledge *knowledge, LLVMValueRef pointer,
                                  LLVMValueRef instruction)
{
    struct pointer_query query = {knowledge, instruction, get_position(knowledge, instruction)};
    struct instr_known known = {false, 1, 0};
    struct relation relation = {true, true, 0, MAX_ALIGNMENT};
    LLVMValueRef value = pointer;
    for (unsigned i = 0; i < MAX_FACT_STEPS && value_is_pointer(value); i++) {
        struct instr_known base = get_value_facts(&query, value);
        uint64_t offset =
            relation.has_offset ? (uint64_t)relation.offset : relation.offset_alignment;
        known.nonnull |= base.nonnull && relation.keeps_nonnull;
        known.align = MAX(known.align, compute_common_alignment(base.align, offset));
        /* A negative offset is, as unsigned, beyond any size. */
        if (relation.has_offset && offset < base.dereferenceable) {
            known.dereferenceable = MAX(known.dereferenceable, base.dereferenceable - offset);
            known.nonnull |= !is_null_valid(instruction, pointer);
        }
        struct pointer_step step = get_pointer_step(value);
        if (step.kind == STEP_GEP) {
            relation.keeps_nonnull &=
                instr_gep_is_inbounds(value) && !is_null_valid(instruction, value);
            relation.has_offset &=
                instr_gep_accumulate_offset(knowledge->layout, value, &relation.offset);
            relation.offset_alignment = compute_common_alignment(
                relation.offset_alignment, instr_gep_offset_alignment(knowledge->layout, value));
        } else if (step.kind == STEP_ADDRESS_SPACE) {
            relation.keeps_nonnull = false;
        } else if (step.kind != STEP_SAME_ADDRESS) {
            break;
        }
        value = step.source;
    }
    return known;
}
