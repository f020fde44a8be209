/* The arguments that any site has, and those of modules, globals, functions and blocks. */
#include "common/demangle/demangle.h"
#include "pass/context/builder.h"
#include "pass/context/insertion_points.h"
#include "pass/llvm/shim.h"
#include "pass/llvm/values.h"
#include "pass/opportunities/getters.h"
#include "pass/opportunities/source_locations.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

static bool can_be_stored(LLVMValueRef value)
{
    LLVMTypeRef type = LLVMTypeOf(value);
    LLVMTypeKind kind = LLVMGetTypeKind(type);
    return LLVMTypeIsSized(type) && kind != LLVMX86_AMXTypeKind && kind != LLVMTargetExtTypeKind &&
           !shim_is_swifterror(value);
}

struct datum make_value_datum(LLVMValueRef value)
{
    return value && can_be_stored(value) ? (struct datum){.kind = DATUM_VALUE, .value = value}
                                         : make_empty_datum();
}

static LLVMValueRef build_size(struct site *site, const struct datum *datum)
{
    struct pass *pass = site->pass;
    LLVMValueRef size = LLVMConstInt(pass->i64, datum->number, false);
    if (!datum->value)
        return size;
    LLVMValueRef count = LLVMBuildIntCast2(pass->builder, datum->value, pass->i64, false, "");
    return datum->number == 1 ? count : LLVMBuildMul(pass->builder, count, size, "");
}

static LLVMValueRef build_scaled_size(struct site *site, const struct datum *datum)
{
    struct pass *pass = site->pass;
    LLVMValueRef size = build_size(site, datum);
    return LLVMBuildMul(pass->builder, size, build_intrinsic(pass, "llvm.vscale", pass->i64), "");
}

struct datum make_size_datum(LLVMTypeRef type, uint64_t bytes, LLVMValueRef count)
{
    if (count && is_integer_constant(count) && LLVMGetIntTypeWidth(LLVMTypeOf(count)) <= 64) {
        bytes *= LLVMConstIntGetZExtValue(count);
        count = NULL;
    }
    bool is_scalable = shim_is_scalable(type);
    if (!count && !is_scalable)
        return make_number_datum(bytes);
    return (struct datum){.kind = DATUM_BUILT,
                          .number = bytes,
                          .value = count,
                          .build = is_scalable ? build_scaled_size : build_size};
}

struct datum make_store_size_datum(const struct site *site, LLVMTypeRef type)
{
    return LLVMTypeIsSized(type)
               ? make_size_datum(type, shim_get_store_size(site->pass->layout, type), NULL)
               : make_number_datum(0);
}

struct datum get_id(struct site *site)
{
    return make_number_datum(site->position == PRE ? site->id : -site->id);
}

static bool is_in_function(const struct site *site)
{
    return site->opportunity->scope != SCOPE_MODULE && site->opportunity->scope != SCOPE_GLOBAL;
}

struct datum get_unique_id(struct site *site)
{
    LLVMValueRef owner = is_in_function(site) ? site->function_state->function : site->subject;
    const char *parts[] = {get_unit_name(site->pass), owner ? value_get_name(owner) : "",
                           site->opportunity->name};
    uint64_t hash = site->opportunity->scope == SCOPE_FUNCTION ? 0 : site->ordinal;
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        hash = XXH64(parts[i], strlen(parts[i]), hash);
    return make_number_datum(hash >> 1);
}

struct datum get_source_file(struct site *site)
{
    return make_text_datum(site_get_source(site).file);
}

struct datum get_source_line(struct site *site)
{
    return make_number_datum(site_get_source(site).line);
}

struct datum get_subject(struct site *site)
{
    return make_value_datum(site->subject);
}

struct datum get_alignment(struct site *site)
{
    return make_number_datum(LLVMGetAlignment(site->subject));
}

struct datum get_module_name(struct site *site)
{
    size_t size;
    return make_text_datum(LLVMGetModuleIdentifier(site->pass->module, &size));
}

struct datum get_target_triple(struct site *site)
{
    return make_text_datum(LLVMGetTarget(site->pass->module));
}

void set_global_address(struct site *site, LLVMValueRef value)
{
    site->pass->sink.replace_global_address(site, value);
}

struct datum get_global_address_space(struct site *site)
{
    return make_number_datum(LLVMGetPointerAddressSpace(LLVMTypeOf(site->subject)));
}

struct datum get_global_size(struct site *site)
{
    LLVMTypeRef type = LLVMGlobalGetValueType(site->subject);
    return make_number_datum(LLVMTypeIsSized(type) ? shim_get_alloc_size(site->pass->layout, type)
                                                   : 0);
}

struct datum get_symbol(struct site *site)
{
    return make_text_datum(value_get_name(site->subject));
}

struct datum get_initializer(struct site *site)
{
    return make_value_datum(LLVMGetInitializer(site->subject));
}

struct datum get_is_constant(struct site *site)
{
    return make_number_datum(LLVMIsGlobalConstant(site->subject));
}

struct datum get_is_definition(struct site *site)
{
    return make_number_datum(!LLVMIsDeclaration(site->subject));
}

struct datum get_function_name(struct site *site)
{
    struct function_state *state = site->function_state;
    if (!is_in_function(site))
        return make_text_datum("");
    if (!site->demangles_names)
        return make_text_datum(value_get_name(state->function));
    if (!state->demangled)
        state->demangled =
            demangle_with_format(value_get_name(state->function), NAME_WITH_RETURN_TYPE);
    return make_text_datum(state->demangled);
}

struct datum get_function_symbol(struct site *site)
{
    return make_text_datum(is_in_function(site) ? value_get_name(site->function_state->function)
                                                : "");
}

struct datum get_function_size(struct site *site)
{
    return make_number_datum(is_in_function(site) ? site->function_state->instructions->len : 0);
}

struct datum get_has_loop(struct site *site)
{
    return make_number_datum(site->function_state->has_loop);
}

struct datum get_has_call(struct site *site)
{
    return make_number_datum(site->function_state->has_call);
}

struct datum get_is_main(struct site *site)
{
    return make_number_datum(g_str_equal(value_get_name(site->subject), "main"));
}

GPtrArray *list_pack_members(const struct site *site)
{
    LLVMValueRef holder = site->subject;
    bool is_function = LLVMIsAFunction(holder);
    unsigned count = is_function ? LLVMCountParams(holder) : LLVMGetNumArgOperands(holder);
    GPtrArray *members = g_ptr_array_sized_new(count);
    for (unsigned i = 0; i < count; i++) {
        LLVMValueRef member = is_function ? LLVMGetParam(holder, i) : LLVMGetOperand(holder, i);
        bool is_scalable = shim_is_scalable(LLVMTypeOf(member));
        if (is_scalable)
            pass_warn(site->pass, "scalable vectors are left out of value packs");
        g_ptr_array_add(members, can_be_stored(member) && !is_scalable ? member : NULL);
    }
    return members;
}

struct datum get_pack_count(struct site *site)
{
    g_autoptr(GPtrArray) members = list_pack_members(site);
    unsigned count = 0;
    for (unsigned i = 0; i < members->len; i++)
        count += members->pdata[i] != NULL;
    return make_number_datum(count);
}

struct datum get_pack(struct site *site)
{
    return get_pack_count(site).number ? (struct datum){.kind = DATUM_PACK} : make_empty_datum();
}

struct datum get_return_value(struct site *site)
{
    bool has_value = LLVMIsAReturnInst(site->instruction) &&
                     LLVMGetNumOperands(site->instruction) &&
                     get_block_end_point(site->instruction) == site->instruction;
    return has_value ? get_first_operand(site) : make_empty_datum();
}

struct datum get_block_index(struct site *site)
{
    return make_number_datum(site->ordinal);
}

struct datum get_block_size(struct site *site)
{
    const struct block_range *range = function_get_block(site->function_state, site->ordinal);
    return make_number_datum(range->last + 1 - range->first);
}

struct datum get_successor_count(struct site *site)
{
    return make_number_datum(LLVMGetNumSuccessors(site->instruction));
}
