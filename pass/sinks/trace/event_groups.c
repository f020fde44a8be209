/* Finds the event groups (proto/abi.h) among a function's events, and the words that they need not
 * record.
 *
 * An event group continues into each successor that has a single predecessor, so its events form a
 * tree. It ends at a leaf of that tree, or on an edge that leads to no further event of the group.
 */
#include "pass/context/builder.h"
#include "pass/context/insertion_points.h"
#include "pass/llvm/ir_iterators.h"
#include "pass/llvm/shim.h"
#include "pass/llvm/values.h"
#include "pass/sinks/trace/trace.h"

enum {
    MAX_OFFSET = 2048,    /* bytes; keeps a chunk's address filter selective */
    MAX_INLINE_COPY = 64, /* bytes that are copied or set with no call */
    MAX_JOINING_EDGES = 4,
    MAX_EVENTLESS_BLOCKS = 4, /* consecutive; each may need a group exit */
    MAX_GEP_CHAIN = 8,
};

/* The state of the group search for one basic block. */
struct block_state {
    LLVMBasicBlockRef block;
    struct block_state *parent;           /* the only predecessor, or NULL */
    struct pending_event *before, *after; /* the open group's last event at block start and end */
    unsigned eventless_block_count;
    bool has_multiple_predecessors;
    bool has_later_event; /* an event in this block or a descendant follows `before` */
};

struct search {
    struct pass *pass;
    struct function_state *state;
    GHashTable *block_states; /* by block */
    GPtrArray *order;         /* parents first */
};

static struct block_state *get_block_state(const struct search *search, LLVMBasicBlockRef block)
{
    struct block_state *block_state = g_hash_table_lookup(search->block_states, block);
    if (!block_state) {
        g_hash_table_insert(search->block_states, block,
                            block_state = g_new0(struct block_state, 1));
        block_state->block = block;
    }
    return block_state;
}

static void find_parents(struct search *search)
{
    WALK_BLOCKS (block, search->state->function) {
        struct block_state *from = get_block_state(search, block);
        LLVMValueRef terminator = LLVMGetBasicBlockTerminator(block);
        for (unsigned i = 0; i < LLVMGetNumSuccessors(terminator); i++) {
            struct block_state *to = get_block_state(search, LLVMGetSuccessor(terminator, i));
            to->has_multiple_predecessors |= to->parent && to->parent != from;
            to->parent = to->has_multiple_predecessors ? NULL : from;
        }
    }
    WALK_BLOCKS (block, search->state->function)
        if (!get_block_state(search, block)->parent)
            g_ptr_array_add(search->order, get_block_state(search, block));
}

static bool is_unreachable_block(LLVMBasicBlockRef block)
{
    return LLVMIsAUnreachableInst(LLVMGetFirstInstruction(block));
}

/* Whether a group may continue past `terminator`. Each edge to a join block needs a new block for
 * the group exit, which is too costly for a large switch. */
static bool can_group_cross(const struct search *search, LLVMValueRef terminator)
{
    if (!LLVMIsABranchInst(terminator) && !LLVMIsASwitchInst(terminator))
        return false;
    unsigned joining = 0;
    for (unsigned i = 0; i < LLVMGetNumSuccessors(terminator); i++)
        joining += !get_block_state(search, LLVMGetSuccessor(terminator, i))->parent;
    return joining <= MAX_JOINING_EDGES;
}

/* Whether the backend may lower `instruction` to a call into libm or compiler-rt, which may be
 * traced too. The runtime handles any other such call like a signal, which is correct but slow. */
static bool can_lower_to_call(const struct pass *pass, LLVMValueRef instruction)
{
    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
    LLVMTypeRef type = LLVMTypeOf(instruction);
    if (opcode == LLVMUDiv || opcode == LLVMSDiv || opcode == LLVMURem || opcode == LLVMSRem)
        return !type_is_vector(type) && !is_word_sized(pass, type);
    if (!LLVMIsAIntrinsicInst(instruction))
        return opcode == LLVMFRem;
    const char *name = value_get_name(LLVMGetCalledValue(instruction));
    return (LLVMGetTypeKind(type) == LLVMFloatTypeKind ||
            LLVMGetTypeKind(type) == LLVMDoubleTypeKind) &&
           !g_str_has_prefix(name, "llvm.fmuladd.") && !g_str_has_prefix(name, "llvm.fabs.");
}

/* Whether an open group must end before `instruction`. A call ends it, because the callee may
 * record events or block. */
static bool should_end_group(const struct search *search, LLVMValueRef instruction)
{
    if (instr_hazard_before(search->state->hazards, instruction) ||
        can_lower_to_call(search->pass, instruction))
        return true;
    if (LLVMIsATerminatorInst(instruction))
        return !can_group_cross(search, instruction);
    if (LLVMIsAMemIntrinsic(instruction)) {
        LLVMValueRef length = LLVMGetOperand(instruction, 2);
        return !is_integer_constant(length) || shim_get_low_bits(length) > MAX_INLINE_COPY;
    }
    return is_call_instruction(instruction) &&
           !(LLVMIsAIntrinsicInst(instruction) && shim_is_guaranteed_to_continue(instruction));
}

static bool can_join_group(const struct pass *pass, const struct pending_event *event)
{
    bool fits = !event->timed && !event->counted && event->values->len <= GROUP_MAX_WORDS;
    for (unsigned i = 0; i < event->values->len; i++)
        fits &= is_word_sized(pass, LLVMTypeOf(event->values->pdata[i]));
    return fits;
}

static LLVMValueRef strip_offsets(const struct pass *pass, LLVMValueRef value, int64_t *offset)
{
    *offset = 0;
    for (int i = 0; i < MAX_GEP_CHAIN && instr_is_gep(value) && !instr_gep_address_space(value) &&
                    instr_gep_accumulate_offset(pass->layout, value, offset);
         i++)
        value = instr_gep_pointer(value);
    return value;
}

/* If value number `word` of `event` is a constant offset from an earlier recorded word of the
 * group, returns the encoded reference to that word; otherwise 0. */
static int32_t find_base_reference(const struct pass *pass, const struct pending_event *event,
                                   unsigned word)
{
    int64_t offset, known_offset;
    LLVMValueRef base = strip_offsets(pass, event->values->pdata[word], &offset);
    int32_t back = 0;
    for (; event; event = event->previous, word = event ? event->values->len : 0) {
        while (word--) {
            back++;
            if (event->base_references[word] ||
                strip_offsets(pass, event->values->pdata[word], &known_offset) != base)
                continue;
            uint64_t distance = (uint64_t)offset - known_offset;
            if (distance + MAX_OFFSET <= 2 * MAX_OFFSET)
                return encode_base_reference(back, (int32_t)distance);
        }
    }
    return 0;
}

/* Appends `event` to the group of `previous`, or starts a group if that is NULL. Returns false if
 * the group exceeds GROUP_MAX_EVENTS or GROUP_MAX_WORDS. */
static bool link_event(const struct pass *pass, struct pending_event *event,
                       struct pending_event *previous)
{
    event->previous = previous;
    event->events = previous ? previous->events + 1 : 1;
    event->recorded_words = previous ? previous->recorded_words : 0;
    for (unsigned i = 0; i < event->values->len; i++) {
        event->base_references[i] = find_base_reference(pass, event, i);
        event->recorded_words += !event->base_references[i];
    }
    return event->events <= GROUP_MAX_EVENTS && event->recorded_words <= GROUP_MAX_WORDS;
}

static void add_event(const struct search *search, struct block_state *block_state,
                      struct pending_event *event)
{
    struct pending_event *previous = block_state->after;
    block_state->after = event;
    event->block = block_state->block;
    if (!previous || !link_event(search->pass, event, previous)) {
        link_event(search->pass, event, NULL);
        return;
    }
    previous->has_next = true;
    for (; block_state && block_state->before == previous && !block_state->has_later_event;
         block_state = block_state->parent)
        block_state->has_later_event = true;
}

static void scan_block(struct search *search, struct block_state *block_state)
{
    block_state->before = block_state->after =
        block_state->parent ? block_state->parent->after : NULL;
    WALK_BLOCK (instruction, block_state->block) {
        struct pending_event *event =
            g_hash_table_lookup(search->pass->tracer->pending, instruction);
        if (event && can_join_group(search->pass, event))
            add_event(search, block_state, event);
        else if (event || (block_state->after && should_end_group(search, instruction)))
            block_state->after = NULL;
    }
    if (block_state->after && block_state->after == block_state->before &&
        (block_state->eventless_block_count = block_state->parent->eventless_block_count + 1) >
            MAX_EVENTLESS_BLOCKS)
        block_state->after = NULL;
}

/* Lists, without duplicates, the successors that have no other predecessor. The caller frees the
 * array. */
static GPtrArray *list_child_blocks(const struct search *search,
                                    const struct block_state *block_state)
{
    GPtrArray *children = g_ptr_array_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    LLVMValueRef terminator = LLVMGetBasicBlockTerminator(block_state->block);
    for (unsigned i = 0; i < LLVMGetNumSuccessors(terminator); i++) {
        struct block_state *next = get_block_state(search, LLVMGetSuccessor(terminator, i));
        if (next->parent && g_hash_table_add(seen, next))
            g_ptr_array_add(children, next);
    }
    return children;
}

static void add_exit(const struct search *search, const struct pending_event *latest,
                     LLVMValueRef before, GArray *exits)
{
    position_builder_before(search->pass, before);
    struct group_exit found = {latest, build_placeholder(search->pass)};
    g_array_append_val(exits, found);
}

/* Whether the event group is still open at the block's end. */
static bool is_group_open_at_end(const struct block_state *block_state)
{
    return block_state->after &&
           (block_state->after == block_state->before ? block_state->has_later_event
                                                      : block_state->after->has_next);
}

static void find_exits(const struct search *search, const struct block_state *block_state,
                       GArray *exits)
{
    if (block_state->parent && is_group_open_at_end(block_state->parent) &&
        !block_state->has_later_event && !is_unreachable_block(block_state->block))
        add_exit(search, block_state->before,
                 get_block_start_point(search->state, block_state->block), exits);
    LLVMValueRef terminator = LLVMGetBasicBlockTerminator(block_state->block);
    for (unsigned i = 0; is_group_open_at_end(block_state) && i < LLVMGetNumSuccessors(terminator);
         i++) {
        LLVMBasicBlockRef next = LLVMGetSuccessor(terminator, i);
        if (!get_block_state(search, next)->parent && !is_unreachable_block(next))
            add_exit(search, block_state->after,
                     LLVMGetFirstInstruction(instr_sandbox_split_edge(terminator, i, "")), exits);
    }
}

GArray *find_groups(struct pass *pass, struct function_state *state)
{
    g_autoptr(GHashTable) block_states = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GPtrArray) order = g_ptr_array_new();
    struct search search = {pass, state, block_states, order};
    find_parents(&search);
    for (unsigned i = 0; i < order->len; i++) {
        scan_block(&search, order->pdata[i]);
        g_ptr_array_extend_and_steal(order, list_child_blocks(&search, order->pdata[i]));
    }
    GArray *exits = g_array_new(false, false, sizeof(struct group_exit));
    for (unsigned i = 0; i < order->len; i++)
        find_exits(&search, order->pdata[i], exits);
    return exits;
}
