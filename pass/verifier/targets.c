/* What instrumentation can break on particular targets: one table, from which the pass learns where
 * to put no code, and the plugin "targets" where to accept no hook. */
#include "pass/llvm/ir_iterators.h"
#include "pass/llvm/values.h"
#include "pass/verifier/registry.h"

#include <glib.h>

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

enum { AMDGPU_CS_CHAIN_PRESERVE = 105 }; /* a calling convention that LLVM-C does not name */

/* A rule forbids code on every path from an intrinsic in `after` to one in `before`. With no
 * `after` the paths start at the function's entry, and with no `before` they run to its end. */
static const struct rule {
    const char *const *architectures; /* prefixes of the target triple */
    const char *reason;
    const char *const *after, *const *before;
    const char *const *unless_after; /* a path that reaches one of these is allowed */
    unsigned convention;             /* if not 0, the rule is only for such functions */
} rules[] = {
    {
        /* Any memory access may clear the monitor, and then the store fails on every retry. */
        NAMES("aarch64", "arm64"),
        "between an exclusive load and its store",
        .after = NAMES("llvm.aarch64.ldxr", "llvm.aarch64.ldaxr", "llvm.aarch64.ldxp",
                       "llvm.aarch64.ldaxp"),
        .before = NAMES("llvm.aarch64.stxr", "llvm.aarch64.stlxr", "llvm.aarch64.stxp",
                        "llvm.aarch64.stlxp"),
        .unless_after = NAMES("llvm.aarch64.clrex"),
    },
    {
        NAMES("arm", "thumb"),
        "between an exclusive load and its store",
        .after = NAMES("llvm.arm.ldrex", "llvm.arm.ldaex", "llvm.arm.ldrexd", "llvm.arm.ldaexd"),
        .before = NAMES("llvm.arm.strex", "llvm.arm.stlex", "llvm.arm.strexd", "llvm.arm.stlexd"),
        .unless_after = NAMES("llvm.arm.clrex"),
    },
    {
        NAMES("amdgcn"),
        "after llvm.amdgcn.cs.chain, which never returns",
        .after = NAMES("llvm.amdgcn.cs.chain"),
    },
    {
        NAMES("amdgcn"),
        "before the wave's execution mask is set up",
        .before = NAMES("llvm.amdgcn.init.exec", "llvm.amdgcn.init.whole.wave"),
    },
    {
        NAMES("amdgcn"),
        "in a function whose calling convention allows no calls",
        .convention = AMDGPU_CS_CHAIN_PRESERVE,
    },
    {
        NAMES("r600"),
        "on a target that has no calls",
        .after = NULL,
    },
    {
        /* The accumulator registers belong to the hardware until the wait. */
        NAMES("nvptx"),
        "while an asynchronous matrix operation is in flight",
        .after = NAMES("llvm.nvvm.wgmma.fence.sync.aligned"),
        .before = NAMES("llvm.nvvm.wgmma.wait_group.sync.aligned"),
    },
};

struct instr_hazards {
    GHashTable *reasons; /* instruction -> why no code may go before it */
};

static bool is_rule_applicable(const struct rule *rule, LLVMValueRef function)
{
    const char *triple = LLVMGetTarget(LLVMGetGlobalParent(function));
    const char *const *architecture = rule->architectures;
    while (*architecture && !g_str_has_prefix(triple, *architecture))
        architecture++;
    return *architecture &&
           (!rule->convention || rule->convention == LLVMGetFunctionCallConv(function));
}

/* A name also stands for those that extend it after a dot: its overloads and variants. */
static bool is_call_to_any(LLVMValueRef instruction, const char *const *names)
{
    LLVMValueRef target = names ? call_get_target(instruction) : NULL;
    for (; target && *names; names++) {
        if (!g_str_has_prefix(value_get_name(target), *names))
            continue;
        char next = value_get_name(target)[strlen(*names)];
        if (next == '\0' || next == '.')
            return true;
    }
    return false;
}

/* The insertion points on paths from a rule's start, each identified by the next instruction. */
struct region {
    GHashTable *sources; /* point -> GSList of its predecessor points */
    GPtrArray *points;
};

static void add_point(struct region *region, LLVMValueRef point, LLVMValueRef from)
{
    void *sources = NULL;
    if (!g_hash_table_steal_extended(region->sources, point, NULL, &sources))
        g_ptr_array_add(region->points, point);
    g_hash_table_insert(region->sources, point, from ? g_slist_prepend(sources, from) : sources);
}

static void add_successor_points(struct region *region, LLVMValueRef instruction, LLVMValueRef from)
{
    if (!LLVMIsATerminatorInst(instruction))
        add_point(region, LLVMGetNextInstruction(instruction), from);
    else
        for (unsigned i = 0; i < LLVMGetNumSuccessors(instruction); i++)
            add_point(region, LLVMGetFirstInstruction(LLVMGetSuccessor(instruction, i)), from);
}

static void explore_region(struct region *region, const struct rule *rule, LLVMValueRef function)
{
    if (!rule->after)
        add_point(region, LLVMGetFirstInstruction(LLVMGetEntryBasicBlock(function)), NULL);
    WALK_INSTRUCTIONS (instruction, function)
        if (is_call_to_any(instruction, rule->after))
            add_successor_points(region, instruction, NULL);
    for (unsigned i = 0; i < region->points->len; i++) {
        LLVMValueRef point = region->points->pdata[i];
        if (!is_call_to_any(point, rule->before) && !is_call_to_any(point, rule->unless_after) &&
            !is_call_to_any(point, rule->after))
            add_successor_points(region, point, point);
    }
}

static void apply_rule(const struct rule *rule, LLVMValueRef function, GHashTable *reasons)
{
    g_autoptr(GHashTable) sources =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_slist_free);
    g_autoptr(GPtrArray) points = g_ptr_array_new();
    explore_region(&(struct region){sources, points}, rule, function);

    /* Walks back from the ends. A marked point leaves `sources`, so it is followed only once. */
    g_autoptr(GPtrArray) pending = g_ptr_array_new();
    for (unsigned i = 0; i < points->len; i++)
        if (!rule->before || is_call_to_any(points->pdata[i], rule->before))
            g_ptr_array_add(pending, points->pdata[i]);
    while (pending->len) {
        LLVMValueRef point = g_ptr_array_steal_index(pending, pending->len - 1);
        g_hash_table_insert(reasons, point, (void *)rule->reason);
        for (GSList *link = g_hash_table_lookup(sources, point); link; link = link->next)
            g_ptr_array_add(pending, link->data);
        g_hash_table_remove(sources, point);
    }
}

struct instr_hazards *instr_hazards_new(LLVMValueRef function)
{
    g_autoptr(GHashTable) reasons = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(rules) && LLVMGetFirstBasicBlock(function); i++) {
        if (!is_rule_applicable(&rules[i], function))
            continue;
        reasons = reasons ? reasons : g_hash_table_new(NULL, NULL);
        apply_rule(&rules[i], function, reasons);
    }
    if (!reasons || !g_hash_table_size(reasons))
        return NULL;
    struct instr_hazards *hazards = g_new(struct instr_hazards, 1);
    hazards->reasons = g_steal_pointer(&reasons);
    return hazards;
}

void instr_hazards_free(struct instr_hazards *hazards)
{
    if (!hazards)
        return;
    g_hash_table_unref(hazards->reasons);
    g_free(hazards);
}

const char *instr_hazard_before(const struct instr_hazards *hazards, LLVMValueRef instruction)
{
    return hazards ? g_hash_table_lookup(hazards->reasons, instruction) : NULL;
}

static void check_function(const struct instr_check *check)
{
    struct instr_hazards *hazards = instr_hazards_new(check->function);
    if (!hazards)
        return;
    WALK_INSTRUCTIONS (instruction, check->function) {
        const char *reason = instr_hazard_before(hazards, instruction);
        if (reason && check->is_hook(check, instruction))
            INSTR_CHECK_FAIL(check, (instruction), "a hook is called %s", reason);
    }
    instr_hazards_free(hazards);
}

const struct instr_verifier_plugin targets_plugin = {INSTR_VERIFIER_ABI, "targets",
                                                     .check_function = check_function};
