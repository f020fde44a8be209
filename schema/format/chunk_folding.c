/* A dictionary entry can occur both folded and not: an OP_UNWOUND pops a call of any function, and
 * a function can be called with and without a caller. So the op column is rewritten to refer to
 * variants of the entries. A variant has the words of its original. */
#include "schema/format/chunk_folding.h"

#include "schema/format/thread_states.h"

enum {
    /* Variants of events stop at this dictionary size, to leave room for pushes and pops. */
    MAX_OPS_FOR_EVENTS = CHUNK_MAX_OPS - 4096,
};
#define NO_VARIANT UINT32_MAX

struct open_call {
    uint32_t function; /* of the innermost call, at or above this one, that is not folded */
    bool is_folded;
};

/* The dictionary indexes of an original entry's variants. */
struct variants {
    uint32_t of_call[2];       /* of a push or pop, by `is_folded` */
    uint32_t caller, of_event; /* of an event: the latest caller, and its variant */
};

struct folding {
    const struct chunk_op *originals;
    const bool *is_excluded; /* by function */
    uint32_t placeholder;    /* the function index of EXCLUDED_FUNCTION_KEY */
    GArray *ops, *event_functions;
    struct variants *variants;
    GHashTable *event_variants; /* caller << 32 | original index -> index */
    struct open_call *root, *top;
};

static uint32_t get_shown_function(const struct folding *folding, uint32_t function)
{
    return folding->is_excluded[function] ? folding->placeholder : function;
}

/* Returns true if the call is folded. */
static inline bool push_call(struct folding *folding, uint32_t function)
{
    bool is_folded = folding->is_excluded[function] && folding->top != folding->root;
    folding->top[1] = (struct open_call){
        is_folded ? folding->top->function : get_shown_function(folding, function), is_folded};
    folding->top++;
    return is_folded;
}

/* Appends `count` entries from the original `index` on, and returns the index of the first. */
static uint32_t append_entries(struct folding *folding, uint32_t index, uint32_t count,
                               uint32_t event_function)
{
    g_array_append_vals(folding->ops, &folding->originals[index], count);
    for (uint32_t i = 0; i < count; i++)
        g_array_append_val(folding->event_functions, event_function);
    return folding->ops->len - count;
}

/* The first variant of a push or pop replaces its original, so most need no new entry. */
G_GNUC_NO_INLINE static uint32_t add_stack_variant(struct folding *folding, uint32_t index,
                                                   bool is_folded)
{
    uint32_t *indexes = folding->variants[index].of_call;
    indexes[is_folded] =
        indexes[!is_folded] == NO_VARIANT ? index : append_entries(folding, index, 1, 0);
    struct chunk_op *op = &g_array_index(folding->ops, struct chunk_op, indexes[is_folded]);
    if (is_folded)
        op->kind = OP_CLOCK;
    else if (op_is_push(op->kind))
        op->function = get_shown_function(folding, op->function);
    return indexes[is_folded];
}

static inline uint32_t get_stack_variant(struct folding *folding, uint32_t index, bool is_folded)
{
    uint32_t variant = folding->variants[index].of_call[is_folded];
    return G_LIKELY(variant != NO_VARIANT) ? variant : add_stack_variant(folding, index, is_folded);
}

/* The variant of an event group in an excluded function for the current caller. If the dictionary
 * is full, it is the original, which counts for the placeholder. */
static uint32_t get_event_variant(struct folding *folding, uint32_t index)
{
    struct variants *variants = &folding->variants[index];
    uint32_t caller = folding->top->function, count = folding->originals[index].group_length + 1;
    if (variants->caller == caller)
        return variants->of_event;
    void *key = (void *)((uint64_t)caller << 32 | index);
    uint32_t variant = GPOINTER_TO_UINT(g_hash_table_lookup(folding->event_variants, key));
    if (!variant) {
        if (folding->ops->len + count > MAX_OPS_FOR_EVENTS)
            return index;
        variant = append_entries(folding, index, count, caller);
        g_hash_table_insert(folding->event_variants, key, GUINT_TO_POINTER(variant));
    }
    variants->caller = caller;
    return variants->of_event = variant;
}

/* Applies the original entry `index` to the stack, and returns the index that replaces it. */
static inline uint32_t fold_op(struct folding *folding, uint32_t index)
{
    const struct chunk_op *op = &folding->originals[index];
    if (op_is_push(op->kind))
        return get_stack_variant(folding, index, push_call(folding, op->function));
    if (op_is_pop(op->kind)) {
        bool has_open_call = folding->top != folding->root;
        bool is_folded = has_open_call && folding->top->is_folded;
        folding->top -= has_open_call;
        return get_stack_variant(folding, index, is_folded);
    }
    return op->kind == OP_EVENT && folding->is_excluded[op->function]
               ? get_event_variant(folding, index)
               : index;
}

/* Appends the entries of chunk.stack and chunk.stack_states that are not folded to `stack` and
 * `stack_states`. */
static void fold_start_stack(struct folding *folding, const struct chunk *chunk, GArray *stack,
                             GArray *stack_states)
{
    for (uint32_t i = 0; i < chunk->stack->len; i++) {
        struct chunk_frame frame = g_array_index(chunk->stack, struct chunk_frame, i);
        if (push_call(folding, frame.function))
            continue;
        frame.function = folding->top->function;
        g_array_append_val(stack, frame);
        if (i < chunk->stack_states->len)
            g_array_append_val(stack_states,
                               g_array_index(chunk->stack_states, struct thread_states, i));
    }
}

/* Returns null if `original` has an index of `entry_count` or more. */
static GByteArray *fold_op_column(struct folding *folding, const GByteArray *original,
                                  uint32_t entry_count)
{
    g_autoptr(GByteArray) column = g_byte_array_sized_new(original->len + PACKING_PADDING);
    g_byte_array_append(column, original->data, original->len);
    uint16_t *indexes = (uint16_t *)column->data;
    for (size_t i = 0, count = column->len / sizeof *indexes; i < count; i++) {
        if (indexes[i] >= entry_count)
            return NULL;
        indexes[i] = fold_op(folding, indexes[i]);
    }
    return g_steal_pointer(&column);
}

/* Returns a flag for each of the chunk's functions, or null if none is excluded. */
static bool *find_excluded_functions(const struct chunk *chunk, GHashTable *excluded_keys)
{
    g_autofree bool *is_excluded = g_new(bool, chunk->functions->len);
    bool has_any = false;
    for (uint32_t i = 0; i < chunk->functions->len; i++)
        has_any |= is_excluded[i] = g_hash_table_contains(
            excluded_keys, (void *)g_array_index(chunk->functions, uint64_t, i));
    return has_any ? g_steal_pointer(&is_excluded) : NULL;
}

static GArray *list_event_functions(const struct folding *folding, uint32_t entry_count)
{
    GArray *functions = g_array_new(FALSE, TRUE, sizeof(uint32_t));
    g_array_set_size(functions, entry_count);
    for (uint32_t i = 0; i < entry_count; i++)
        if (folding->originals[i].kind == OP_EVENT)
            g_array_index(functions, uint32_t, i) =
                get_shown_function(folding, folding->originals[i].function);
    return functions;
}

bool chunk_fold(struct chunk *chunk, GHashTable *excluded_keys)
{
    g_autofree bool *is_excluded = find_excluded_functions(chunk, excluded_keys);
    if (!is_excluded)
        return true;
    uint32_t entry_count = chunk->ops->len;
    const GByteArray *original_column = chunk->columns[COLUMN_OPS];
    g_autoptr(GArray) ops = g_array_copy(chunk->ops);
    g_autoptr(GHashTable) event_variants = g_hash_table_new(NULL, NULL);
    g_autofree struct variants *variants = g_new(struct variants, entry_count + 1);
    for (uint32_t i = 0; i < entry_count; i++)
        variants[i] = (struct variants){{NO_VARIANT, NO_VARIANT}, NO_VARIANT, NO_VARIANT};
    g_autofree struct open_call *root =
        g_new(struct open_call, 1 + chunk->stack->len + original_column->len / sizeof(uint16_t));
    struct folding folding = {.originals = (const struct chunk_op *)chunk->ops->data,
                              .is_excluded = is_excluded,
                              .placeholder = chunk->functions->len,
                              .ops = ops,
                              .variants = variants,
                              .event_variants = event_variants,
                              .root = root,
                              .top = root};
    *root = (struct open_call){folding.placeholder, false};
    g_autoptr(GArray) event_functions = list_event_functions(&folding, entry_count);
    folding.event_functions = event_functions;
    g_autoptr(GArray) stack = g_array_new(FALSE, FALSE, sizeof(struct chunk_frame));
    g_autoptr(GArray) stack_states = g_array_new(FALSE, FALSE, sizeof(struct thread_states));
    fold_start_stack(&folding, chunk, stack, stack_states);
    g_autoptr(GByteArray) column = fold_op_column(&folding, original_column, entry_count);
    if (!column || ops->len > CHUNK_MAX_OPS)
        return !column;

    chunk->unfolded = g_memdup2(chunk, sizeof *chunk);
    chunk->functions = g_array_copy(chunk->functions);
    g_array_append_vals(chunk->functions, &(uint64_t){EXCLUDED_FUNCTION_KEY}, 1);
    chunk->ops = g_steal_pointer(&ops);
    chunk->stack = g_steal_pointer(&stack);
    chunk->stack_states = g_steal_pointer(&stack_states);
    chunk->columns[COLUMN_OPS] = g_steal_pointer(&column);
    chunk->event_functions = g_steal_pointer(&event_functions);
    return true;
}
