/* Reassembles a function's source parameters and result from what the ABI passes (signatures.h). */
#include "pass/context/insertion_points.h"
#include "pass/context/slots.h"
#include "pass/llvm/shim.h"
#include "pass/llvm/values.h"
#include "pass/sinks/trace/records.h"
#include "pass/sinks/trace/signatures.h"

/* The number of elements of an aggregate `type`. Returns 0 for a scalar, a union and a byte array,
 * each of which is recorded as one member. */
static unsigned count_elements(const struct pass *pass, LLVMTypeRef type)
{
    if (LLVMGetTypeKind(type) == LLVMArrayTypeKind)
        return LLVMGetElementType(type) == pass->i8 ? 0 : LLVMGetArrayLength2(type);
    if (LLVMGetTypeKind(type) != LLVMStructTypeKind)
        return 0;
    const char *name = LLVMGetStructName(type);
    return name && g_str_has_prefix(name, "union.") ? 0 : LLVMCountStructElementTypes(type);
}

/* Appends a load of each scalar member of the `type` at `offset` from `address`. */
static void load_members(struct pass *pass, GPtrArray *loads, LLVMValueRef address,
                         LLVMTypeRef type, uint64_t offset)
{
    unsigned element_count = count_elements(pass, type);
    uint64_t size = shim_get_store_size(pass->layout, type);
    bool is_struct = LLVMGetTypeKind(type) == LLVMStructTypeKind;
    for (unsigned i = 0; size && i < element_count; i++)
        load_members(pass, loads, address,
                     is_struct ? LLVMStructGetTypeAtIndex(type, i) : LLVMGetElementType(type),
                     offset + (is_struct ? shim_get_field_offset(pass->layout, type, i)
                                         : size / element_count * i));
    if (element_count || !size)
        return;
    LLVMValueRef index = LLVMConstInt(pass->i64, offset, false);
    LLVMValueRef load =
        LLVMBuildLoad2(pass->builder, is_struct ? LLVMArrayType2(pass->i8, size) : type,
                       LLVMBuildGEP2(pass->builder, pass->i8, address, &index, 1, ""), "");
    LLVMSetAlignment(load, 1);
    g_ptr_array_add(loads, load);
}

/* Records the members of the value at `address`. Omits the padding, which holds stale stack
 * contents. */
static Instr__Field *add_from_memory(struct record *record, const char *name, LLVMValueRef address,
                                     const struct source_value *source)
{
    struct pass *pass = record->site->pass;
    g_autoptr(GPtrArray) loads = g_ptr_array_new();
    load_members(pass, loads, address, source->type, 0);
    if (!loads->len)
        return NULL;
    if (!count_elements(pass, source->type))
        return record_add_value(record, name, loads->pdata[0], source->is_unsigned);
    g_autofree LLVMTypeRef *types = g_new(LLVMTypeRef, loads->len);
    for (unsigned i = 0; i < loads->len; i++)
        types[i] = LLVMTypeOf(loads->pdata[i]);
    LLVMTypeRef packed_type = LLVMStructTypeInContext(pass->context, types, loads->len, true);
    LLVMValueRef packed = LLVMConstNull(packed_type);
    for (unsigned i = 0; i < loads->len; i++)
        packed = LLVMBuildInsertValue(pass->builder, packed, loads->pdata[i], i, "");
    Instr__Field *field = record_add_value(record, name, packed, false);
    if (!field)
        return NULL;
    field->n_members = loads->len;
    field->members = g_new(Instr__Member *, loads->len);
    for (unsigned i = 0; i < loads->len; i++) {
        Instr__Member member = INSTR__MEMBER__INIT;
        member.type =
            type_is_vector(types[i]) ? INSTR__TYPE__TYPE_BYTES : get_trace_type(loads->pdata[i]);
        member.offset = shim_get_field_offset(pass->layout, packed_type, i);
        member.size = shim_get_store_size(pass->layout, types[i]);
        field->members[i] = g_memdup2(&member, sizeof member);
    }
    return field;
}

/* `parts` and `sources` have `part_count` entries: the registers of one source value. */
static Instr__Field *add_from_registers(struct record *record, const char *name,
                                        LLVMValueRef *parts, const struct source_value *sources,
                                        unsigned part_count)
{
    struct pass *pass = record->site->pass;
    if (!sources->type)
        return record_add_value(record, name, parts[0], sources->is_unsigned);
    uint64_t size = shim_get_alloc_size(pass->layout, sources->type);
    for (unsigned i = 0; i < part_count; i++)
        size =
            MAX(size, sources[i].offset + shim_get_alloc_size(pass->layout, LLVMTypeOf(parts[i])));
    LLVMTypeRef slot_type = LLVMArrayType2(pass->i8, size);
    LLVMValueRef slot = slot_acquire(pass, record->site->function_state, slot_type);
    slot_store(pass, slot, 0, LLVMConstNull(slot_type));
    for (unsigned i = 0; i < part_count; i++)
        slot_store(pass, slot, sources[i].offset, parts[i]);
    return add_from_memory(record, name, slot, sources);
}

static bool is_source_parameter(LLVMValueRef function, const struct source_value *signature,
                                unsigned index)
{
    return !signature[index].is_continuation &&
           !argument_get_attribute(LLVMGetParam(function, index), "sret");
}

/* The members of a C++ parameter pack share a name, so all but the first get their index. */
static char *make_unique_name(const struct record *record, const struct source_value *source,
                              unsigned source_index)
{
    g_autofree char *name = g_strndup(source->name, source->name_length);
    for (unsigned i = 0; source->name_length && i < record->fields->len; i++)
        if (!g_strcmp0(((Instr__Field *)record->fields->pdata[i])->source_name, name))
            return g_strdup_printf("%s#%u", name, source_index);
    return g_steal_pointer(&name);
}

static void add_parameters(struct record *record, const char *pack_name,
                           const struct source_value *signature)
{
    LLVMValueRef function = record->site->function_state->function;
    g_autoptr(GPtrArray) parameters = list_pack_members(record->site);
    for (unsigned i = 0, source_index = 0; i < parameters->len; i++) {
        if (!is_source_parameter(function, signature, i))
            continue;
        g_autofree char *name = g_strdup_printf("%s.%u", pack_name, source_index++);
        LLVMValueRef *parts = (LLVMValueRef *)&parameters->pdata[i];
        if (!parts[0])
            continue;
        unsigned part_count = 1;
        while (signature[i + part_count].is_continuation)
            part_count++;
        Instr__Field *field =
            signature[i].type && argument_get_attribute(parts[0], "byval")
                ? add_from_memory(record, name, parts[0], &signature[i])
                : add_from_registers(record, name, parts, &signature[i], part_count);
        if (field)
            field->source_name = make_unique_name(record, &signature[i], source_index - 1);
    }
}

/* Records the source-level return value. Returns false, and records nothing, if the IR result
 * already is that value. */
static bool add_result(struct record *record, const char *name, const struct datum *datum,
                       const struct source_value *signature)
{
    const struct site *site = record->site;
    LLVMValueRef function = site->function_state->function;
    if (!LLVMIsAReturnInst(site->instruction) ||
        get_block_end_point(site->instruction) != site->instruction)
        return false;
    unsigned parameter_count = LLVMCountParams(function);
    for (unsigned i = 0; i < parameter_count; i++) {
        LLVMValueRef parameter = LLVMGetParam(function, i);
        if (!argument_get_attribute(parameter, "sret"))
            continue;
        if (signature[i].type)
            add_from_memory(record, name, parameter, &signature[i]);
        else
            record_add_value(record, name, parameter, false);
        return true;
    }
    const struct source_value *result = &signature[parameter_count];
    if (!result->type || datum->kind != DATUM_VALUE)
        return false;
    add_from_registers(record, name, (LLVMValueRef[]){datum->value}, result, 1);
    return true;
}

bool record_add_source_values(struct record *record, const char *name, const struct datum *datum)
{
    const struct site *site = record->site;
    if (site->opportunity->scope != SCOPE_FUNCTION || !site->is_recorded)
        return false;
    LLVMValueRef function = site->function_state->function;
    g_autofree struct source_value *signature = signature_read(function);
    if (!signature)
        return false;
    if (g_str_equal(name, "arguments")) {
        add_parameters(record, name, signature);
        return true;
    }
    if (g_str_equal(name, "num_arguments")) {
        unsigned count = 0;
        for (unsigned i = 0; i < LLVMCountParams(function); i++)
            count += is_source_parameter(function, signature, i);
        record_add_value(record, name, LLVMConstInt(site->pass->i32, count, false), false);
        return true;
    }
    return g_str_equal(name, "return_value") && add_result(record, name, datum, signature);
}
