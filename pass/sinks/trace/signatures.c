/* clang's prologue copies each source parameter to an alloca, which shows how the ABI split it:
 *
 *     define void @f(i64 %p.coerce0, double %p.coerce1, i32 %n) {      ; f(struct pair p, int n)
 *       %p = alloca %struct.pair
 *       %n.addr = alloca i32
 *       store i64 %p.coerce0, ptr %p
 *       %1 = getelementptr {i64, double}, ptr %p, i32 0, i32 1
 *       store double %p.coerce1, ptr %1
 *       store i32 %n, ptr %n.addr
 *
 * Names come from the debug variable at that alloca, or else from the names of the IR values. */
#include "pass/sinks/trace/signatures.h"

#include "pass/llvm/ir_iterators.h"
#include "pass/llvm/shim.h"
#include "pass/llvm/values.h"

#include <llvm-c/DebugInfo.h>
#include <llvm-c/Target.h>

static const char signature_kind[] = "instr.signature";
static const char load_kind[] = "instr.keeps_argument";

/* The operands of a source_value's metadata node. The last is absent if `type` is NULL. */
enum { NAME, OFFSET, IS_CONTINUATION, IS_UNSIGNED, TYPE_POISON, OPERAND_COUNT };

bool should_record_signatures(struct instr_config *const *configs, size_t count)
{
    const struct argument *arguments = opportunities[OP_FUNCTION].arguments;
    for (size_t i = 0; i < count; i++) {
        for (enum position position = PRE; position < POSITION_COUNT; position++) {
            const struct hook *hook = &configs[i]->hooks[OP_FUNCTION][position];
            if (hook->enabled && !configs[i]->count_only &&
                (hook_has_argument(hook, argument_find(arguments, "arguments")) ||
                 hook_has_argument(hook, argument_find(arguments, "return_value"))))
                return true;
        }
    }
    return false;
}

bool is_signature_changing_pass(const char *pass_name)
{
    /* IPSCCP specializes functions, and turns constant return values into poison. */
    static const char *const names[] = {"DeadArgumentEliminationPass", "ArgumentPromotionPass",
                                        "IPSCCPPass", NULL};
    return g_strv_contains(names, pass_name);
}

static unsigned get_kind_id(LLVMValueRef value, const char *kind)
{
    return LLVMGetMDKindIDInContext(value_get_context(value), kind, strlen(kind));
}

static LLVMTargetDataRef get_layout(LLVMValueRef function)
{
    return LLVMGetModuleDataLayout(LLVMGetGlobalParent(function));
}

/* A byte in a local variable. `alloca` is NULL if it is unknown. */
struct storage {
    LLVMValueRef alloca;
    uint64_t offset;
};

static struct storage resolve_address(LLVMTargetDataRef layout, LLVMValueRef address)
{
    uint64_t offset = 0;
    for (; LLVMIsAGetElementPtrInst(address); address = LLVMGetOperand(address, 0)) {
        LLVMTypeRef type = LLVMGetGEPSourceElementType(address);
        for (int i = 1; i < LLVMGetNumOperands(address); i++) {
            if (!is_integer_constant(LLVMGetOperand(address, i)))
                return (struct storage){};
            uint64_t index = shim_get_low_bits(LLVMGetOperand(address, i));
            if (i > 1 && LLVMGetTypeKind(type) == LLVMStructTypeKind) {
                offset += shim_get_field_offset(layout, type, index);
                type = LLVMStructGetTypeAtIndex(type, index);
            } else {
                type = i > 1 ? LLVMGetElementType(type) : type;
                offset += index * shim_get_alloc_size(layout, type);
            }
        }
    }
    return (struct storage){LLVMIsAAllocaInst(address), offset};
}

/* The struct that the storage is in, or NULL. */
static LLVMTypeRef get_struct_type(struct storage storage)
{
    LLVMTypeRef type = storage.alloca ? LLVMGetAllocatedType(storage.alloca) : NULL;
    return type && LLVMGetTypeKind(type) == LLVMStructTypeKind && !shim_is_scalable(type) ? type
                                                                                          : NULL;
}

/* The storage's type if the ABI passes it as `ir_type` instead, as it does structs, small vectors
 * and 128-bit integers; else NULL. */
static LLVMTypeRef get_coerced_type(struct storage storage, LLVMTypeRef ir_type)
{
    LLVMTypeRef type = storage.alloca ? LLVMGetAllocatedType(storage.alloca) : NULL;
    bool is_wide =
        type && LLVMGetTypeKind(type) == LLVMIntegerTypeKind && LLVMGetIntTypeWidth(type) == 128;
    bool is_vector = type && LLVMGetTypeKind(type) == LLVMVectorTypeKind;
    bool is_indirect = LLVMGetTypeKind(ir_type) == LLVMPointerTypeKind;
    return (is_wide || is_vector) && type != ir_type && !is_indirect && !shim_is_scalable(ir_type)
               ? type
               : get_struct_type(storage);
}

/* Registers that are wider than their struct go through a temporary, which has one memcpy. */
static struct storage skip_temporary(LLVMTargetDataRef layout, struct storage storage,
                                     unsigned temporary_operand)
{
    LLVMTypeRef type = get_struct_type(storage);
    if (!storage.alloca || (type && !LLVMIsLiteralStruct(type)))
        return storage;
    for (LLVMUseRef use = LLVMGetFirstUse(storage.alloca); use; use = LLVMGetNextUse(use)) {
        LLVMValueRef copy = LLVMGetUser(use);
        if (!LLVMIsAMemCpyInst(copy) || shim_get_operand_number(use) != temporary_operand)
            continue;
        /* The source's own memcpy from a variable has a location; that of the prologue has none. */
        bool is_parameter = temporary_operand == 1;
        struct storage other = resolve_address(layout, LLVMGetOperand(copy, !temporary_operand));
        if (get_struct_type(other) && !(is_parameter && LLVMInstructionGetDebugLoc(copy)))
            return (struct storage){other.alloca, other.offset + storage.offset};
    }
    return storage;
}

static LLVMValueRef get_only_user(LLVMValueRef value)
{
    LLVMUseRef use = LLVMGetFirstUse(value);
    return use && !LLVMGetNextUse(use) ? LLVMGetUser(use) : NULL;
}

static struct storage find_parameter_storage(LLVMValueRef parameter)
{
    LLVMTargetDataRef layout = get_layout(LLVMGetParamParent(parameter));
    LLVMValueRef value = parameter;
    while (get_only_user(value) && LLVMIsACastInst(get_only_user(value)))
        value = get_only_user(value);
    for (LLVMUseRef use = LLVMGetFirstUse(value); use; use = LLVMGetNextUse(use)) {
        LLVMValueRef store = LLVMGetUser(use);
        if (!LLVMIsAStoreInst(store) || shim_get_operand_number(use) != 0)
            continue;
        struct storage storage = resolve_address(layout, LLVMGetOperand(store, 1));
        /* The prologue stores a scalar with a TBAA tag, and a part of a struct with none. */
        if (has_metadata(store, "tbaa") && get_struct_type(storage))
            continue;
        if (storage.alloca)
            return has_metadata(store, "tbaa") ? storage : skip_temporary(layout, storage, 1);
    }
    return (struct storage){};
}

static struct storage find_result_storage(LLVMValueRef function)
{
    LLVMTargetDataRef layout = get_layout(function);
    WALK_BLOCKS (block, function) {
        LLVMValueRef exit = LLVMGetBasicBlockTerminator(block);
        if (!LLVMIsAReturnInst(exit) || !LLVMGetNumOperands(exit))
            continue;
        LLVMValueRef value = LLVMGetOperand(exit, 0);
        while (LLVMIsACastInst(value))
            value = LLVMGetOperand(value, 0);
        if (!LLVMIsALoadInst(value))
            break;
        /* `return local.member` loads from a struct too, so the alloca's name must decide. */
        struct storage storage =
            skip_temporary(layout, resolve_address(layout, LLVMGetOperand(value, 0)), 0);
        const char *name = storage.alloca ? value_get_name(storage.alloca) : "";
        if (g_str_equal(name, "retval"))
            return storage;
    }
    return (struct storage){};
}

static void index_variable(LLVMDbgRecordRef record, void *variables)
{
    if (!shim_count_record_values(record) || !shim_record_is_parameter(record))
        return;
    LLVMValueRef address = shim_get_record_address(record);
    address = address ? address : shim_get_record_value(record, 0);
    if (!g_hash_table_contains(variables, address))
        g_hash_table_insert(variables, address, record);
}

/* "n.addr" and "p.coerce0" are preferred to "n" and "p", which get a number if a block has the
 * same name, as "entry" does. The caller frees the name. */
static char *derive_name(LLVMValueRef parameter, struct storage storage)
{
    const char *name = value_get_name(parameter);
    if (!strchr(name, '.') && storage.alloca && strchr(value_get_name(storage.alloca), '.'))
        name = value_get_name(storage.alloca);
    return g_strndup(name, strcspn(name, "."));
}

static LLVMMetadataRef encode_value(LLVMContextRef context, struct source_value value)
{
    LLVMTypeRef i64 = LLVMInt64TypeInContext(context);
    LLVMMetadataRef operands[OPERAND_COUNT] = {
        [NAME] = LLVMMDStringInContext2(context, value.name ? value.name : "", value.name_length),
        [OFFSET] = LLVMValueAsMetadata(LLVMConstInt(i64, value.offset, false)),
        [IS_CONTINUATION] = LLVMValueAsMetadata(LLVMConstInt(i64, value.is_continuation, false)),
        [IS_UNSIGNED] = LLVMValueAsMetadata(LLVMConstInt(i64, value.is_unsigned, false)),
        [TYPE_POISON] = value.type ? LLVMValueAsMetadata(LLVMGetPoison(value.type)) : NULL,
    };
    return LLVMMDNodeInContext2(context, operands, OPERAND_COUNT - !value.type);
}

static struct source_value decode_value(LLVMValueRef node)
{
    LLVMValueRef operands[OPERAND_COUNT] = {};
    LLVMGetMDNodeOperands(node, operands);
    struct source_value value = {
        .type = operands[TYPE_POISON] ? LLVMTypeOf(operands[TYPE_POISON]) : NULL,
        .offset = LLVMConstIntGetZExtValue(operands[OFFSET]),
        .is_continuation = LLVMConstIntGetZExtValue(operands[IS_CONTINUATION]),
        .is_unsigned = LLVMConstIntGetZExtValue(operands[IS_UNSIGNED]),
    };
    value.name = LLVMGetMDString(operands[NAME], &value.name_length);
    return value;
}

/* The type of a `byval` or `sret` parameter if it is small enough to record, else NULL. */
static LLVMTypeRef get_pointee_type(LLVMValueRef parameter, const char *attribute_name)
{
    LLVMAttributeRef attribute = argument_get_attribute(parameter, attribute_name);
    LLVMTypeRef type = attribute ? LLVMGetTypeAttributeValue(attribute) : NULL;
    uint64_t size = type ? shim_get_alloc_size(get_layout(LLVMGetParamParent(parameter)), type) : 0;
    return size && size <= MAX_RECORDED_STRUCT_BYTES ? type : NULL;
}

static void add_keepalive_load(LLVMValueRef parameter)
{
    LLVMContextRef context = value_get_context(parameter);
    LLVMValueRef before =
        LLVMGetFirstInstruction(LLVMGetEntryBasicBlock(LLVMGetParamParent(parameter)));
    while (LLVMIsAAllocaInst(before))
        before = LLVMGetNextInstruction(before);
    LLVMBuilderRef builder = LLVMCreateBuilderInContext(context);
    LLVMPositionBuilderBefore(builder, before);
    LLVMValueRef load = LLVMBuildLoad2(builder, LLVMInt8TypeInContext(context), parameter, "");
    LLVMSetVolatile(load, true);
    LLVMSetMetadata(load, get_kind_id(parameter, load_kind),
                    LLVMMetadataAsValue(context, LLVMMDNodeInContext2(context, NULL, 0)));
    LLVMDisposeBuilder(builder);
}

/* Returns the metadata node for `parameter`. `*previous_alloca` is the storage of the previous IR
 * parameter, and is updated. */
static LLVMMetadataRef describe_parameter(LLVMValueRef parameter, GHashTable *variables,
                                          LLVMValueRef *previous_alloca)
{
    LLVMTypeRef copied_type = get_pointee_type(parameter, "byval");
    LLVMTypeRef pointee_type = copied_type ? copied_type : get_pointee_type(parameter, "sret");
    bool is_in_memory =
        argument_get_attribute(parameter, "byval") || argument_get_attribute(parameter, "sret");
    struct storage storage = is_in_memory ? (struct storage){} : find_parameter_storage(parameter);
    LLVMDbgRecordRef variable =
        storage.alloca ? g_hash_table_lookup(variables, storage.alloca) : NULL;
    variable = variable ? variable : g_hash_table_lookup(variables, parameter);
    g_autofree char *derived_name = derive_name(parameter, storage);
    LLVMTypeRef coerced_type = get_coerced_type(storage, LLVMTypeOf(parameter));
    struct source_value value = {
        .name = derived_name,
        .name_length = strlen(derived_name),
        .type = is_in_memory ? pointee_type : coerced_type,
        .offset = storage.offset,
        .is_continuation = coerced_type && storage.alloca == *previous_alloca,
        .is_unsigned = variable && shim_record_is_unsigned(variable),
    };
    if (variable)
        value.name = shim_get_record_name(variable, &value.name_length);
    if (copied_type)
        add_keepalive_load(parameter);
    *previous_alloca = storage.alloca;
    return encode_value(value_get_context(parameter), value);
}

static void attach_signature(LLVMValueRef function)
{
    g_autoptr(GHashTable) variables = g_hash_table_new(NULL, NULL);
    WALK_BLOCK (instruction, LLVMGetEntryBasicBlock(function))
        shim_visit_records(instruction, index_variable, variables);
    /* The first operand tells the function from its clones, such as the parts of a coroutine. */
    g_autoptr(GPtrArray) operands = g_ptr_array_new();
    g_ptr_array_add(operands, LLVMValueAsMetadata(function));
    LLVMValueRef previous_alloca = NULL;
    for (unsigned i = 0; i < LLVMCountParams(function); i++)
        g_ptr_array_add(operands,
                        describe_parameter(LLVMGetParam(function, i), variables, &previous_alloca));
    struct storage storage = find_result_storage(function);
    struct source_value result = {
        .type = get_coerced_type(storage, LLVMGetReturnType(LLVMGlobalGetValueType(function))),
        .offset = storage.offset};
    LLVMContextRef context = value_get_context(function);
    g_ptr_array_add(operands, encode_value(context, result));
    LLVMGlobalSetMetadata(
        function, get_kind_id(function, signature_kind),
        LLVMMDNodeInContext2(context, (LLVMMetadataRef *)operands->pdata, operands->len));
}

void signatures_attach(LLVMModuleRef module)
{
    WALK_FUNCTIONS (function, module)
        if (!LLVMIsDeclaration(function) && !has_attribute(function, "naked"))
            attach_signature(function);
}

void signatures_erase_loads(LLVMModuleRef module)
{
    g_autoptr(GPtrArray) loads =
        g_ptr_array_new_with_free_func((GDestroyNotify)LLVMInstructionEraseFromParent);
    WALK_FUNCTIONS (function, module)
        WALK_INSTRUCTIONS (load, function)
            if (LLVMIsALoadInst(load) && !LLVMGetFirstUse(load) && has_metadata(load, load_kind))
                g_ptr_array_add(loads, load);
}

void signatures_erase_metadata(LLVMModuleRef module)
{
    WALK_FUNCTIONS (function, module)
        LLVMGlobalEraseMetadata(function, get_kind_id(function, signature_kind));
}

/* The instr.signature metadata of `function`, or NULL. */
static LLVMValueRef get_signature_node(LLVMValueRef function)
{
    size_t count;
    LLVMValueMetadataEntry *entries = LLVMGlobalCopyAllMetadata(function, &count);
    LLVMValueRef node = NULL;
    for (unsigned i = 0; i < count; i++)
        if (LLVMValueMetadataEntriesGetKind(entries, i) == get_kind_id(function, signature_kind))
            node = LLVMMetadataAsValue(value_get_context(function),
                                       LLVMValueMetadataEntriesGetMetadata(entries, i));
    LLVMDisposeValueMetadataEntries(entries);
    return node;
}

struct source_value *signature_read(LLVMValueRef function)
{
    LLVMValueRef node = get_signature_node(function);
    unsigned count = LLVMCountParams(function) + 1;
    if (!node || LLVMGetMDNodeNumOperands(node) != 1 + count)
        return NULL;
    g_autofree LLVMValueRef *operands = g_new(LLVMValueRef, 1 + count);
    LLVMGetMDNodeOperands(node, operands);
    if (operands[0] != function)
        return NULL;
    struct source_value *values = g_new(struct source_value, count);
    for (unsigned i = 0; i < count; i++)
        values[i] = decode_value(operands[1 + i]);
    return values;
}
