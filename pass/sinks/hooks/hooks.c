/* Emits one hook call: builds the arguments, calls the hook, and applies the replaced values. */
#include "pass/sinks/hooks/hooks.h"

#include "pass/context/builder.h"
#include "pass/context/slots.h"
#include "pass/core/event.h"
#include "pass/core/round.h"
#include "pass/llvm/shim.h"
#include "pass/llvm/values.h"
#include "pass/opportunities/getters.h"

/* The maximum size in bytes of an initializer that is passed on the stack; a larger one gets a
 * static copy. */
enum { MAX_STACK_INITIALIZER = 256 };

struct hooks *hooks_new(const struct pass *pass, const struct instr_config *config)
{
    struct hooks *hooks = g_new0(struct hooks, 1);
    hooks->config = config;
    hooks->strings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    hooks->constants = g_hash_table_new(NULL, NULL);
    hooks->shadows = g_hash_table_new(NULL, NULL);
    hooks->shadowed = g_hash_table_new(NULL, NULL);
    hooks->runtime = find_runtime_symbols(pass);
    return hooks;
}

void hooks_free(struct hooks *hooks)
{
    for (int i = 0; i < MAX_OPPORTUNITIES; i++)
        for (enum position position = PRE; position < POSITION_COUNT; position++)
            for (enum hook_form form = FORM_DIRECT; form < FORM_COUNT; form++)
                g_free(hooks->declarations[i][position][form]);
    g_hash_table_unref(hooks->strings);
    g_hash_table_unref(hooks->constants);
    g_hash_table_unref(hooks->shadows);
    g_hash_table_unref(hooks->shadowed);
    g_hash_table_unref(hooks->runtime.set);
    g_free(hooks);
}

static LLVMValueRef add_prefixed_global(struct pass *pass, const char *name, LLVMValueRef value,
                                        bool is_constant)
{
    g_autofree char *symbol = g_strconcat(pass->hooks->config->runtime_prefix, name, NULL);
    return add_private_global(pass, symbol, value, is_constant);
}

LLVMValueRef hooks_intern_string(struct pass *pass, const char *text)
{
    GHashTable *strings = pass->hooks->strings;
    LLVMValueRef address = g_hash_table_lookup(strings, text);
    if (!address) {
        unsigned count = g_hash_table_size(strings);
        g_autofree char *name = count ? g_strdup_printf(".str.%u", count) : g_strdup(".str");
        LLVMValueRef bytes = LLVMConstStringInContext2(pass->context, text, strlen(text), false);
        LLVMValueRef global = add_prefixed_global(pass, name, bytes, true);
        LLVMSetAlignment(global, 1);
        address = LLVMConstPointerCast(global, pass->ptr);
        g_hash_table_insert(strings, g_strdup(text), address);
    }
    return address;
}

static LLVMValueRef intern_global(struct pass *pass, const char *name, LLVMValueRef value,
                                  bool is_constant)
{
    LLVMValueRef address = g_hash_table_lookup(pass->hooks->constants, value);
    if (!address) {
        address =
            LLVMConstPointerCast(add_prefixed_global(pass, name, value, is_constant), pass->ptr);
        g_hash_table_insert(pass->hooks->constants, value, address);
    }
    return address;
}

LLVMValueRef hooks_intern_struct(struct pass *pass, const char *name, LLVMValueRef *members,
                                 unsigned count)
{
    return intern_global(pass, name, LLVMConstStructInContext(pass->context, members, count, true),
                         true);
}

const char *hooks_get_site_skip_reason(struct site *site)
{
    struct pass *pass = site->pass;
    enum scope scope = site->opportunity->scope;
    if (scope == SCOPE_MODULE && pass->hooks->runtime.is_whole_module)
        return "the module is part of the runtime";
    if (scope == SCOPE_GLOBAL && is_runtime_symbol(&pass->hooks->runtime, site->subject))
        return "the variable is part of the runtime";
    for (const struct argument *argument = site->opportunity->arguments; argument->name;
         argument++) {
        if (argument->type != ARG_POINTER || !hook_has_argument(site->hook, argument))
            continue;
        struct datum datum = argument_get_datum(argument, site);
        if (datum.kind != DATUM_VALUE ||
            shim_get_store_size(pass->layout, LLVMTypeOf(datum.value)) <=
                LLVMPointerSize(pass->layout))
            continue;
        pass_warn(pass,
                  "indirection needed for %s in %s, but not indicated. Instrumentation is skipped",
                  argument->name, site->opportunity->name);
        return "a pointer is wider than the hook's";
    }
    return NULL;
}

/* Returns a mask of the parameters of `type` that the caller must sign-extend: each int8_t, and on
 * some architectures each int32_t. */
static uint64_t find_extended_parameters(const struct pass *pass, LLVMTypeRef type)
{
    static const char *const extend_i32[] = {"loongarch64", "mips64", "powerpc64", "ppc64",
                                             "riscv64",     "s390x",  "sparcv9",   "sparc64"};
    bool extends_i32 = false;
    for (size_t i = 0; i < G_N_ELEMENTS(extend_i32); i++)
        extends_i32 |= pass_has_architecture(pass, extend_i32[i]);
    LLVMTypeRef types[2 * MAX_ARGUMENTS];
    LLVMGetParamTypes(type, types);
    uint64_t bits = 0;
    for (unsigned i = 0; i < LLVMCountParamTypes(type); i++)
        if (types[i] == pass->i8 || (types[i] == pass->i32 && extends_i32))
            bits |= UINT64_C(1) << i;
    return bits;
}

static void mark_extensions(const struct pass *pass, const struct declaration *declaration,
                            LLVMValueRef function_or_call,
                            void (*add)(LLVMValueRef, LLVMAttributeIndex, LLVMAttributeRef))
{
    for (unsigned i = 0; i < declaration->signature.count; i++)
        if (declaration->extended >> i & 1)
            add(function_or_call, i + 1, make_attribute(pass, "signext"));
}

static const struct declaration *declare_hook(struct pass *pass, const struct hook *hook,
                                              enum hook_form form)
{
    ptrdiff_t index = hook->opportunity - round_get_opportunities(pass);
    struct declaration **cached = &pass->hooks->declarations[index][hook->position][form];
    if (!*cached) {
        struct declaration *declaration = *cached = g_new0(struct declaration, 1);
        g_autofree char *name = hook_format_name(pass->hooks->config, hook, form);
        hook_get_signature(hook, form, &declaration->signature);
        declaration->type = signature_get_type(&declaration->signature, pass->context);
        declaration->extended = find_extended_parameters(pass, declaration->type);
        LLVMValueRef function = declaration->function =
            declare_function(pass, name, declaration->type);
        if (LLVMIsDeclaration(function) && LLVMGlobalGetValueType(function) == declaration->type)
            mark_extensions(pass, declaration, function, LLVMAddAttributeAtIndex);
    }
    return *cached;
}

/* One hook call while it is being built. The arrays are indexed like the opportunity's arguments.
 */
struct call {
    struct event *event;
    struct pass *pass;
    LLVMValueRef preceding;             /* the instruction before the call's own code, or NULL */
    LLVMValueRef values[MAX_ARGUMENTS]; /* in the program's types; NULL for other kinds of datum */
    LLVMValueRef slots[MAX_ARGUMENTS];
};

static size_t get_argument_index(const struct call *call, const struct argument *argument)
{
    return argument - call->event->site.opportunity->arguments;
}

/* Returns the value of `argument`, converted to the type of its hook parameter. */
static LLVMValueRef build_direct_value(struct call *call, const struct argument *argument)
{
    struct pass *pass = call->pass;
    size_t index = get_argument_index(call, argument);
    const struct datum *datum = &call->event->data[index];
    LLVMValueRef value = call->values[index];
    LLVMTypeRef type = argument_get_llvm_type(argument, pass->context);
    if (value)
        value = build_defined_value(pass, value);
    if (datum->kind == DATUM_PACK)
        value = call->slots[index] = pack_store(&call->event->site, call->event->pack);
    if (value)
        return type == pass->ptr
                   ? cast_address_space(pass, value, type)
                   : LLVMBuildTrunc(pass->builder, convert_to_word(pass, value), type, "");
    if (datum->kind == DATUM_TEXT)
        return hooks_intern_string(pass, datum->text);
    return datum->kind == DATUM_NUMBER ? LLVMConstInt(type, datum->number, true)
                                       : LLVMConstNull(type);
}

static bool is_passed_in_slot(const struct call *call, const struct argument *argument)
{
    LLVMValueRef value = call->values[get_argument_index(call, argument)];
    return argument->traits & MAY_BE_INDIRECT && value &&
           !is_word_sized(call->pass, LLVMTypeOf(value));
}

static LLVMValueRef build_slot_value(struct call *call, const struct argument *argument)
{
    LLVMValueRef value = call->values[get_argument_index(call, argument)];
    LLVMValueRef instruction = call->event->site.instruction;
    if (is_passed_in_slot(call, argument))
        return build_defined_value(call->pass, value);
    /* A hook reads the absent second operand of an fneg with the size of the first operand. */
    if (value && LLVMIsPoison(value) && instruction && value_get_opcode(instruction) == LLVMFNeg &&
        !is_word_sized(call->pass, LLVMTypeOf(instruction)))
        return LLVMConstNull(LLVMTypeOf(instruction));
    return build_direct_value(call, argument);
}

/* The address of the argument. Pre and post share the slot of an operand that is not replaced. */
static LLVMValueRef build_indirect_value(struct call *call, const struct argument *argument)
{
    struct pass *pass = call->pass;
    struct site *site = &call->event->site;
    size_t index = get_argument_index(call, argument);
    LLVMValueRef value = call->values[index];
    if (site->opportunity->scope == SCOPE_GLOBAL && is_passed_in_slot(call, argument) &&
        shim_get_alloc_size(pass->layout, LLVMTypeOf(value)) > MAX_STACK_INITIALIZER)
        return intern_global(pass, "initial_value", build_defined_value(pass, value), false);

    bool is_shared = value && !hook_is_replacing_argument(call->event->site.hook, argument);
    LLVMValueRef slot = is_shared ? slot_find(site->function_state->slots, argument) : NULL;
    if (!slot) {
        value = build_slot_value(call, argument);
        slot = slot_acquire(pass, site->function_state, LLVMTypeOf(value));
        store_zero_padded(pass, slot, 0, value);
        if (is_shared)
            slot_set_key(site->function_state->slots, argument, slot);
    }
    call->slots[index] = slot;
    return cast_address_space(pass, slot, pass->ptr);
}

/* False for the users that must keep the old value: the instructions in `hook_code`, assumes and
 * lifetime markers. */
static bool should_use_new_value(LLVMValueRef user, void *hook_code)
{
    return !g_hash_table_contains(hook_code, user) && !is_intrinsic_call(user, "llvm.assume") &&
           !is_intrinsic_call(user, "llvm.lifetime.start") &&
           !is_intrinsic_call(user, "llvm.lifetime.end");
}

static GHashTable *collect_hook_code(const struct call *call)
{
    GHashTable *instructions = g_hash_table_new(NULL, NULL);
    for (LLVMValueRef generated = LLVMGetPreviousInstruction(call->event->site.before);
         generated != call->preceding; generated = LLVMGetPreviousInstruction(generated))
        g_hash_table_add(instructions, generated);
    return instructions;
}

static void replace_pack(struct call *call, LLVMValueRef slot)
{
    struct site *site = &call->event->site;
    const GPtrArray *old = call->event->pack;
    g_autoptr(GPtrArray) loaded = pack_load(site, old, slot);
    g_autoptr(GHashTable) generated = collect_hook_code(call);
    for (unsigned i = 0; i < old->len; i++) {
        if (!old->pdata[i])
            continue;
        g_ptr_array_add(site->function_state->replacements, loaded->pdata[i]);
        if (!site->instruction)
            instr_sandbox_replace_uses(site->subject, old->pdata[i], loaded->pdata[i],
                                       should_use_new_value, generated);
        /* A constant operand of an intrinsic may be an immarg. */
        else if (!LLVMIsAIntrinsicInst(site->instruction) || !LLVMIsConstant(old->pdata[i]))
            replace_operand(site, i, loaded->pdata[i]);
    }
}

/* `result` is what the hook returned for the argument, or NULL if that is in its slot. */
static void replace_argument(struct call *call, const struct argument *argument,
                             LLVMValueRef result)
{
    struct pass *pass = call->pass;
    struct site *site = &call->event->site;
    size_t index = get_argument_index(call, argument);
    LLVMValueRef old = call->values[index], slot = call->slots[index];
    if (call->event->data[index].kind == DATUM_NONE)
        return;
    if (argument->type == ARG_PACK) {
        replace_pack(call, slot);
        return;
    }
    if (!result)
        result = slot_load(pass, slot, 0, LLVMGetAllocatedType(slot));
    /* A base pointer's token replaces nothing, so it stays in address space 0. */
    if (old && site->opportunity->scope != SCOPE_SPECIAL && !is_passed_in_slot(call, argument))
        result = argument->type == ARG_POINTER ? cast_address_space(pass, result, LLVMTypeOf(old))
                                               : convert_from_word(pass, result, LLVMTypeOf(old));
    g_ptr_array_add(site->function_state->replacements, result);
    if (!argument_set_value(argument, site, result)) {
        g_autoptr(GHashTable) generated = collect_hook_code(call);
        instr_sandbox_replace_uses(site->function_state->function, old, result,
                                   should_use_new_value, generated);
    }
}

static LLVMValueRef build_hook_call(struct call *call, const struct declaration *declaration)
{
    struct pass *pass = call->pass;
    const struct signature *signature = &declaration->signature;
    LLVMValueRef values[G_N_ELEMENTS(signature->parameters)];
    for (unsigned i = 0; i < signature->count; i++) {
        const struct argument *argument = signature->parameters[i].argument;
        if (signature->parameters[i].passing == BY_VALUE) {
            values[i] = build_direct_value(call, argument);
        } else if (signature->parameters[i].passing == BY_SLOT) {
            values[i] = build_indirect_value(call, argument);
        } else {
            LLVMTypeRef type = argument_get_llvm_type(argument, pass->context);
            values[i] = LLVMConstInt(pass->i32, shim_get_store_size(pass->layout, type), false);
        }
    }
    LLVMValueRef result = build_call(pass, call->event->site.function_state, declaration->type,
                                     declaration->function, values, signature->count);
    mark_extensions(pass, declaration, result, LLVMAddCallSiteAttribute);
    if (has_runtime(pass->hooks->config) && pass->hooks->config->inline_runtime)
        g_ptr_array_add(call->event->site.function_state->hook_calls, result);
    return result;
}

void hooks_emit(struct event *event)
{
    struct site *site = &event->site;
    const struct argument *arguments = site->opportunity->arguments;
    struct call call = {.event = event, .pass = site->pass};
    call.preceding = LLVMGetPreviousInstruction(site->before);
    position_builder_at_site(site);

    bool is_indirect = !hook_has_form(event->site.hook, FORM_DIRECT);
    EACH_ARGUMENT (i, event) {
        call.values[i] = datum_build_value(site, &event->data[i]);
        is_indirect |= is_passed_in_slot(&call, &arguments[i]);
    }
    const struct declaration *declaration =
        declare_hook(site->pass, event->site.hook, is_indirect ? FORM_INDIRECT : FORM_DIRECT);
    LLVMValueRef result = build_hook_call(&call, declaration);
    EACH_ARGUMENT (i, event)
        if (hook_is_replacing_argument(event->site.hook, &arguments[i]))
            replace_argument(&call, &arguments[i],
                             declaration->signature.returned == &arguments[i] ? result : NULL);
}
