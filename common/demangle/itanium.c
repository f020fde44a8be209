/* C++ symbols. LLVM parses a symbol into a graph of linear size. This file bounds the cost of
 * printing that graph, and edits it to leave out what the format or the length limit excludes. */
#include "common/demangle/llvm_demangler.h"
#include "common/demangle/schemes.h"

#include <glib.h>
#include <stdint.h>

enum { OVER_LIMIT = MAX_PRINT_COST + 1, MAX_COST_IN_ABBREVIATION = 128 };

/* Precedes each allocation of the parser. */
struct allocation {
    struct allocation *next;
    bool is_node;
    uint32_t cost;        /* 0 until measured; saturates at OVER_LIMIT */
    uint32_t pack_length; /* of the longest unexpanded parameter pack below the node */
};

static void *allocate_block(void *data, size_t size, bool is_node)
{
    struct allocation **allocations = data, *allocation = g_malloc(sizeof *allocation + size);
    *allocation = (struct allocation){.next = *allocations, .is_node = is_node};
    *allocations = allocation;
    return allocation + 1;
}

struct operand_totals {
    uint64_t cost, max_cost;
    uint32_t count, pack_length;
};

static const struct allocation *measure_node(struct itanium_node *node);

static void add_operand(void *data, struct itanium_node *child, size_t text_length)
{
    struct operand_totals *totals = data;
    totals->cost += text_length;
    if (!child)
        return;
    const struct allocation *allocation = measure_node(child);
    totals->count++;
    totals->cost += allocation->cost;
    totals->max_cost = MAX(totals->max_cost, allocation->cost);
    totals->pack_length = MAX(totals->pack_length, allocation->pack_length);
}

static const struct allocation *measure_node(struct itanium_node *node)
{
    struct allocation *allocation = (struct allocation *)node - 1;
    if (allocation->cost)
        return allocation;
    /* A cycle, which a malformed forward reference can create, reads this value. */
    allocation->cost = OVER_LIMIT;
    struct operand_totals totals = {};
    itanium_visit_operands(node, add_operand, &totals);
    enum itanium_kind kind = itanium_get_kind(node);
    /* A pack prints one element, and an expansion prints its operand once for each element. */
    if (kind == ITANIUM_PACK) {
        totals.cost = totals.max_cost;
        totals.pack_length = MAX(totals.pack_length, totals.count);
    } else if (kind == ITANIUM_PACK_EXPANSION || kind == ITANIUM_PACK_SIZE ||
               kind == ITANIUM_FOLD_EXPRESSION) {
        totals.cost *= MAX(totals.pack_length, 1);
    }
    allocation->pack_length = kind == ITANIUM_PACK_EXPANSION ? 0 : totals.pack_length;
    allocation->cost = MIN(totals.cost + 1, OVER_LIMIT);
    return allocation;
}

/* Returns null if the name exceeds MAX_PRINT_COST or MAX_NAME_LENGTH. */
static char *print_within_limits(struct allocation *allocations, struct itanium_node *root)
{
    for (struct allocation *allocation = allocations; allocation; allocation = allocation->next)
        allocation->cost = 0;
    if (measure_node(root)->cost > MAX_PRINT_COST)
        return NULL;
    g_autofree char *name = itanium_print(root);
    return strlen(name) <= MAX_NAME_LENGTH ? g_steal_pointer(&name) : NULL;
}

/* Replaces with `text` each node of the `kind` whose last measured cost is at least `min_cost`. */
static void replace_nodes(struct allocation *allocations, enum itanium_kind kind, uint32_t min_cost,
                          const char *text)
{
    for (struct allocation *allocation = allocations; allocation; allocation = allocation->next) {
        struct itanium_node *node = (struct itanium_node *)(allocation + 1);
        if (allocation->is_node && allocation->cost >= min_cost && itanium_get_kind(node) == kind)
            itanium_replace_with_text(node, text);
    }
}

static void keep_first_child(void *data, struct itanium_node *child, size_t)
{
    struct itanium_node **first = data;
    if (!*first)
        *first = child;
}

static struct itanium_node *get_first_child(const struct itanium_node *node)
{
    struct itanium_node *first = NULL;
    itanium_visit_operands(node, keep_first_child, &first);
    return first;
}

/* Removes the return types that would print before the name: that of the function, and those of
 * the functions that enclose it. Those in template arguments and parameters stay. */
static void remove_leading_return_types(struct itanium_node *node)
{
    for (;; node = get_first_child(node)) {
        switch (itanium_get_kind(node)) {
        case ITANIUM_FUNCTION:
            itanium_remove_return_type(node);
            break;
        case ITANIUM_DOT_SUFFIX:
        case ITANIUM_LOCAL_NAME:
        case ITANIUM_NESTED_NAME:
        case ITANIUM_SPECIAL_NAME:
        case ITANIUM_TEMPLATE_INSTANCE:
            break;
        default:
            return;
        }
    }
}

/* Returns the part of the graph that the format shows. */
static struct itanium_node *apply_format(struct allocation *allocations, struct itanium_node *root,
                                         enum name_format format)
{
    if (format >= NAME_WITH_PARAMETERS)
        remove_leading_return_types(root);
    if (format >= NAME_WITHOUT_PARAMETERS && itanium_get_kind(root) == ITANIUM_DOT_SUFFIX)
        root = get_first_child(root);
    if (format >= NAME_WITHOUT_PARAMETERS && itanium_get_kind(root) == ITANIUM_FUNCTION)
        root = get_first_child(root);
    if (format >= NAME_WITHOUT_ARGUMENTS)
        replace_nodes(allocations, ITANIUM_TEMPLATE_ARGUMENTS, 0, "");
    return root;
}

/* Requires the costs that print_within_limits() has measured. */
static char *print_abbreviated(struct allocation *allocations, struct itanium_node *root)
{
    replace_nodes(allocations, ITANIUM_TEMPLATE_ARGUMENTS, MAX_COST_IN_ABBREVIATION, "<...>");
    replace_nodes(allocations, ITANIUM_FUNCTION_TYPE, MAX_COST_IN_ABBREVIATION, "...");
    replace_nodes(allocations, ITANIUM_ENCLOSING_EXPRESSION, MAX_COST_IN_ABBREVIATION, "...");
    char *name = print_within_limits(allocations, root);
    if (name)
        return name;
    return print_within_limits(allocations,
                               apply_format(allocations, root, NAME_WITHOUT_ARGUMENTS));
}

void demangle_itanium(struct demangling *demangling)
{
    /* Without this prefix, LLVM would parse the symbol as a type: "f" as "float". */
    size_t underscore_count = strspn(demangling->symbol, "_");
    if (underscore_count < 1 || underscore_count > 4 || demangling->symbol[underscore_count] != 'Z')
        return;
    struct allocation *allocations = NULL;
    struct itanium_node *root = itanium_parse(demangling->symbol, allocate_block, &allocations);
    if (root) {
        root = apply_format(allocations, root, demangling->format);
        demangling->name = print_within_limits(allocations, root);
        demangling->is_abbreviated = !demangling->name;
        if (demangling->is_abbreviated)
            demangling->name = print_abbreviated(allocations, root);
    }
    for (struct allocation *next; allocations; allocations = next) {
        next = allocations->next;
        g_free(allocations);
    }
}
