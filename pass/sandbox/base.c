/* Finds the object that a pointer points into.
 *
 * Pointers form a graph: a step (a GEP, a cast) has one source, a merge (a phi, a select) has
 * several, and an object has none. A query discovers the part of the graph not seen before, then
 * propagates bases from sources to users. A merge's base only ever loses precision, from one object
 * at one offset, to one object, to several, so each edge is crossed a bounded number of times,
 * loops included. */
#include "instr/gep.h"
#include "pass/llvm/ir_iterators.h"
#include "pass/llvm/values.h"

#include <glib.h>

struct node {
    LLVMValueRef value;
    struct pointer_step step;
    struct instr_base base;   /* its object is NULL until a base is propagated to it */
    bool has_several_objects; /* several objects meet here or further up */
    GSList *users;            /* the users discovered by the current query */
};

struct instr_bases {
    LLVMTargetDataRef layout;
    GHashTable *nodes;                       /* LLVMValueRef -> struct node */
    GPtrArray *discovered, *sources, *dirty; /* of the current query */
};

const char *instr_base_kind_name(enum instr_base_kind kind)
{
    static const char *const names[] = {
        [INSTR_BASE_UNKNOWN] = "unknown",   [INSTR_BASE_STACK] = "stack",
        [INSTR_BASE_GLOBAL] = "global",     [INSTR_BASE_THREAD_LOCAL] = "thread_local",
        [INSTR_BASE_ARGUMENT] = "argument", [INSTR_BASE_HEAP] = "heap",
        [INSTR_BASE_CONSTANT] = "constant",
    };
    return names[kind];
}

struct instr_bases *instr_bases_new(LLVMModuleRef module)
{
    struct instr_bases *bases = g_new(struct instr_bases, 1);
    *bases = (struct instr_bases){LLVMGetModuleDataLayout(module),
                                  g_hash_table_new_full(NULL, NULL, NULL, g_free),
                                  g_ptr_array_new(), g_ptr_array_new(), g_ptr_array_new()};
    return bases;
}

void instr_bases_free(struct instr_bases *bases)
{
    if (!bases)
        return;
    g_hash_table_unref(bases->nodes);
    g_ptr_array_unref(bases->discovered);
    g_ptr_array_unref(bases->sources);
    g_ptr_array_unref(bases->dirty);
    g_free(bases);
}

static enum instr_base_kind classify_object(LLVMValueRef object)
{
    if (LLVMIsAAllocaInst(object))
        return INSTR_BASE_STACK;
    if (LLVMIsAArgument(object))
        return argument_get_attribute(object, "byval") ? INSTR_BASE_STACK : INSTR_BASE_ARGUMENT;
    if (LLVMIsAGlobalVariable(object) && LLVMIsThreadLocal(object))
        return INSTR_BASE_THREAD_LOCAL;
    if (LLVMIsAGlobalValue(object))
        return INSTR_BASE_GLOBAL;
    if (is_call_instruction(object) &&
        call_get_attribute(object, LLVMAttributeReturnIndex, "noalias"))
        return INSTR_BASE_HEAP;
    return LLVMIsConstant(object) ? INSTR_BASE_CONSTANT : INSTR_BASE_UNKNOWN;
}

static struct instr_base make_self_base(LLVMValueRef object)
{
    return (struct instr_base){object, classify_object(object), true, 0};
}

/* Merges the base of `source` into `user`. Returns whether the base of `user` changed. */
static bool propagate_edge(const struct instr_bases *bases, const struct node *source,
                           struct node *user)
{
    struct instr_base base = source->base, old = user->base;
    bool has_several_objects = source->has_several_objects;
    if (user->step.kind == STEP_GEP) {
        base.has_offset &= instr_gep_accumulate_offset(bases->layout, user->value, &base.offset);
    } else if (user->step.kind == STEP_MASK) {
        base.has_offset = false;
    } else if (user->step.kind == STEP_NONE) {
        has_several_objects |=
            user->has_several_objects || (old.object && old.object != base.object);
        if (has_several_objects)
            base = make_self_base(user->value);
        else if (old.object)
            base.has_offset &= old.has_offset && old.offset == base.offset;
    }
    if (!base.has_offset)
        base.offset = 0;
    user->base = base;
    user->has_several_objects = has_several_objects;
    return base.object != old.object || base.has_offset != old.has_offset;
}

static struct node *get_node(struct instr_bases *bases, LLVMValueRef value)
{
    struct node *node = g_hash_table_lookup(bases->nodes, value);
    if (!node) {
        node = g_new(struct node, 1);
        *node = (struct node){.value = value, .step = get_pointer_step(value)};
        g_hash_table_insert(bases->nodes, value, node);
        g_ptr_array_add(bases->discovered, node);
    }
    return node;
}

static void add_edge(struct instr_bases *bases, LLVMValueRef source_value, struct node *user)
{
    struct node *source = get_node(bases, source_value);
    if (!source->users)
        g_ptr_array_add(bases->sources, source);
    source->users = g_slist_prepend(source->users, user);
}

static void discover_sources(struct instr_bases *bases, struct node *node)
{
    LLVMValueRef value = node->value;
    if (node->step.source) {
        add_edge(bases, node->step.source, node);
    } else if (LLVMIsAPHINode(value) || LLVMIsASelectInst(value)) {
        for (int i = LLVMIsASelectInst(value) ? 1 : 0; i < LLVMGetNumOperands(value); i++)
            add_edge(bases, LLVMGetOperand(value, i), node);
    } else {
        node->base = make_self_base(value);
    }
}

static void propagate_bases(struct instr_bases *bases)
{
    g_ptr_array_extend(bases->dirty, bases->sources, NULL, NULL);
    while (bases->dirty->len) {
        struct node *source = g_ptr_array_steal_index(bases->dirty, bases->dirty->len - 1);
        for (GSList *link = source->users; link && source->base.object; link = link->next)
            if (propagate_edge(bases, source, link->data))
                g_ptr_array_add(bases->dirty, link->data);
    }
}

struct instr_base instr_base_of(struct instr_bases *bases, LLVMValueRef pointer)
{
    struct node *node = get_node(bases, pointer);
    for (unsigned i = 0; i < bases->discovered->len; i++)
        discover_sources(bases, bases->discovered->pdata[i]);
    propagate_bases(bases);
    for (unsigned i = 0; i < bases->sources->len; i++)
        g_clear_slist(&((struct node *)bases->sources->pdata[i])->users, NULL);
    g_ptr_array_set_size(bases->sources, 0);
    g_ptr_array_set_size(bases->discovered, 0);
    /* In unreachable code, a pointer can be computed from nothing but itself. */
    return node->base.object ? node->base : make_self_base(pointer);
}
