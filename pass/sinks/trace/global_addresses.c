/* Lets the constructor record the addresses of globals without keeping them from --gc-sections.
 *
 * The constructor loads each address from a slot that starts as null. The only reference to the
 * global is a struct instr_global (proto/abi.h), in an SHF_LINK_ORDER section that the linker
 * discards together with the global:
 *
 *     @slot = private global ptr null
 *     @entry = private global {ptr, ptr} {ptr @slot, ptr @g}, section "...", !associated !{ptr @g}
 *
 * __instr_load copies the addresses of the surviving entries to their slots. The address of a
 * thread-local variable is no link-time constant, so its entry points to a function that returns
 * the address, and its slot starts as a function that returns null. */
#include "pass/context/builder.h"
#include "pass/llvm/ir_iterators.h"
#include "pass/llvm/values.h"
#include "pass/sinks/trace/trace.h"

#include <llvm-c/Comdat.h>

static bool has_symbol_reference(LLVMValueRef constant)
{
    if (LLVMIsAGlobalValue(constant) || LLVMIsABlockAddress(constant))
        return true;
    for (int i = 0; i < LLVMGetNumOperands(constant); i++)
        if (has_symbol_reference(LLVMGetOperand(constant, i)))
            return true;
    return false;
}

static bool can_use_slot(const struct pass *pass, LLVMValueRef value)
{
    if (!LLVMIsAGlobalVariable(value) || LLVMIsDeclaration(value) ||
        LLVMTypeOf(value) != pass->ptr || LLVMGetLinkage(value) == LLVMCommonLinkage ||
        LLVMGetLinkage(value) == LLVMAvailableExternallyLinkage)
        return false;
    /* lld rejects a link to a mergeable constant, and the prevailing copy of a comdat variable may
     * be in an uninstrumented object. Both stay in the program, unless that would retain others. */
    bool may_be_merged = LLVMIsGlobalConstant(value)
                             ? LLVMGetUnnamedAddress(value) == LLVMGlobalUnnamedAddr
                             : LLVMGetComdat(value) != NULL;
    return !may_be_merged || has_symbol_reference(LLVMGetInitializer(value));
}

/* Whether retaining `global` could retain a reference to an undefined symbol. A reference to
 * `global` itself, or to data that holds no address, such as a string, cannot. */
static bool can_retain_undefined_symbol(LLVMValueRef global, LLVMValueRef constant)
{
    if (LLVMIsAGlobalVariable(constant) && !LLVMIsDeclaration(constant))
        return constant != global && has_symbol_reference(LLVMGetInitializer(constant));
    if (LLVMIsAGlobalValue(constant) || LLVMIsABlockAddress(constant))
        return true;
    for (int i = 0; i < LLVMGetNumOperands(constant); i++)
        if (can_retain_undefined_symbol(global, LLVMGetOperand(constant, i)))
            return true;
    return false;
}

/* Defines a function that returns `address`. Moves the builder. */
static LLVMValueRef define_address_getter(struct pass *pass, LLVMValueRef address)
{
    LLVMValueRef getter = begin_definition(pass, TRACE_PREFIX "get_address",
                                           LLVMFunctionType(pass->ptr, NULL, 0, false));
    LLVMBuildRet(pass->builder, address);
    return getter;
}

static LLVMValueRef get_slot(struct pass *pass, LLVMValueRef global)
{
    LLVMValueRef slot = g_hash_table_lookup(pass->tracer->address_slots, global);
    if (!slot) {
        LLVMValueRef null = LLVMConstNull(pass->ptr);
        slot = add_private_global(
            pass, TRACE_PREFIX "address",
            LLVMIsThreadLocal(global) ? define_address_getter(pass, null) : null, false);
        g_hash_table_insert(pass->tracer->address_slots, global, slot);
    }
    return slot;
}

static LLVMValueRef build_address_load(struct pass *pass, LLVMValueRef global, LLVMValueRef before)
{
    LLVMValueRef slot = get_slot(pass, global);
    position_builder_before(pass, before);
    LLVMValueRef load = LLVMBuildLoad2(pass->builder, pass->ptr, slot, "");
    mark_nosanitize(pass, load);
    if (!LLVMIsThreadLocal(global))
        return load;
    return LLVMBuildCall2(pass->builder, LLVMFunctionType(pass->ptr, NULL, 0, false), load, NULL, 0,
                          "");
}

void use_address_slots(struct pass *pass, const struct function_state *startup)
{
    WALK_INSTRUCTIONS (instruction, startup->function) {
        struct pending_event *event = g_hash_table_lookup(pass->tracer->pending, instruction);
        for (unsigned i = 0; event && i < event->values->len; i++)
            if (can_use_slot(pass, event->values->pdata[i]))
                event->values->pdata[i] =
                    build_address_load(pass, event->values->pdata[i], instruction);
    }
}

/* The getter has a section of its own, so that it is discarded even without -ffunction-sections. */
static LLVMValueRef define_thread_local_getter(struct pass *pass, LLVMValueRef variable)
{
    LLVMValueRef getter = define_address_getter(pass, variable);
    g_autofree char *section =
        g_strconcat(".text." TRACE_PREFIX "get_address.", value_get_name(variable), NULL);
    LLVMSetSection(getter, section);
    LLVMSetComdat(getter, LLVMGetComdat(variable));
    return getter;
}

static LLVMValueRef add_entry(struct pass *pass, LLVMValueRef global, LLVMValueRef slot)
{
    static const char kind[] = "associated";
    LLVMValueRef address =
        LLVMIsThreadLocal(global) ? define_thread_local_getter(pass, global) : global;
    LLVMValueRef fields =
        LLVMConstStructInContext(pass->context, (LLVMValueRef[]){slot, address}, 2, false);
    LLVMValueRef entry = add_private_global(pass, TRACE_PREFIX "global", fields, false);
    LLVMSetSection(entry, can_retain_undefined_symbol(global, LLVMGetInitializer(global))
                              ? INSTR_WEAK_GLOBALS_SECTION
                              : INSTR_GLOBALS_SECTION);
    LLVMSetAlignment(entry, alignof(struct instr_global));
    /* A group is discarded as a whole. ThinLTO would leave the metadata's operand null. */
    if (LLVMGetComdat(global)) {
        LLVMSetComdat(entry, LLVMGetComdat(global));
        return entry;
    }
    LLVMMetadataRef target = LLVMValueAsMetadata(global);
    LLVMGlobalSetMetadata(entry, LLVMGetMDKindIDInContext(pass->context, kind, strlen(kind)),
                          LLVMMDNodeInContext2(pass->context, &target, 1));
    return entry;
}

/* Keeps the optimizer, but not the linker, from deleting `globals`. Appends to that array. */
static void append_to_compiler_used(struct pass *pass, GPtrArray *globals)
{
    static const char name[] = "llvm.compiler.used";
    LLVMValueRef list = LLVMGetNamedGlobal(pass->module, name);
    if (list) {
        LLVMValueRef previous = LLVMGetInitializer(list);
        for (int i = 0; previous && i < LLVMGetNumOperands(previous); i++)
            g_ptr_array_add(globals, LLVMGetOperand(previous, i));
        LLVMDeleteGlobal(list);
    }
    LLVMValueRef array = LLVMConstArray2(pass->ptr, (LLVMValueRef *)globals->pdata, globals->len);
    list = LLVMAddGlobal(pass->module, LLVMTypeOf(array), name);
    LLVMSetInitializer(list, array);
    LLVMSetLinkage(list, LLVMAppendingLinkage);
    LLVMSetSection(list, "llvm.metadata");
}

void add_global_entries(struct pass *pass)
{
    g_autoptr(GPtrArray) entries = g_ptr_array_new();
    for (LLVMValueRef global = LLVMGetFirstGlobal(pass->module); global;
         global = LLVMGetNextGlobal(global)) {
        LLVMValueRef slot = g_hash_table_lookup(pass->tracer->address_slots, global);
        if (slot)
            g_ptr_array_add(entries, add_entry(pass, global, slot));
    }
    if (!entries->len)
        return;
    append_to_compiler_used(pass, entries);
    LLVMAppendModuleInlineAsm(pass->module, INSTR_DECLARE_GLOBALS_SECTIONS,
                              strlen(INSTR_DECLARE_GLOBALS_SECTIONS));
}
