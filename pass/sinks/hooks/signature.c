/* Derives a hook's signature from the arguments that its config turns on. */
#include "pass/sinks/hooks/signature.h"

/* A hook modifies a pack in place. It returns any other replaced argument, by value or through a
 * slot. */
static bool is_returned_to_program(const struct hook *hook, const struct argument *argument)
{
    return hook_is_replacing_argument(hook, argument) && argument->type != ARG_PACK;
}

static bool has_multiple_replacements(const struct hook *hook)
{
    unsigned count = 0;
    for (const struct argument *argument = hook->opportunity->arguments; argument->name; argument++)
        count += is_returned_to_program(hook, argument);
    return count > 1;
}

bool hook_has_form(const struct hook *hook, enum hook_form form)
{
    if (has_multiple_replacements(hook))
        return form == FORM_INDIRECT;
    for (const struct argument *argument = hook->opportunity->arguments; argument->name; argument++)
        if (hook_has_argument(hook, argument) && argument->traits & MAY_BE_INDIRECT)
            return true;
    return form == FORM_DIRECT;
}

void hook_get_signature(const struct hook *hook, enum hook_form form, struct signature *signature)
{
    bool several = has_multiple_replacements(hook);
    signature->returned = NULL;
    signature->count = 0;
    for (const struct argument *argument = hook->opportunity->arguments; argument->name;
         argument++) {
        if (!hook_has_argument(hook, argument))
            continue;
        bool is_indirect = form == FORM_INDIRECT && argument->traits & MAY_BE_INDIRECT;
        bool by_slot = is_indirect || (several && is_returned_to_program(hook, argument));
        signature->parameters[signature->count++] =
            (struct parameter){argument, by_slot ? BY_SLOT : BY_VALUE};
        if (by_slot && !is_indirect)
            signature->parameters[signature->count++] = (struct parameter){argument, SLOT_SIZE};
        if (!by_slot && is_returned_to_program(hook, argument))
            signature->returned = argument;
    }
}

char *hook_format_name(const struct instr_config *config, const struct hook *hook,
                       enum hook_form form)
{
    return g_strconcat(config->runtime_prefix, position_names[hook->position], "_",
                       hook->opportunity->name, form == FORM_INDIRECT ? "_ind" : "", NULL);
}

const char *argument_get_c_type(const struct argument *argument)
{
    static const char *const types[] = {[ARG_I8] = "int8_t ",    [ARG_I32] = "int32_t ",
                                        [ARG_I64] = "int64_t ",  [ARG_POINTER] = "void *",
                                        [ARG_STRING] = "char *", [ARG_PACK] = "void *"};
    return types[argument->type];
}

char *parameter_format_name(const struct parameter *parameter)
{
    static const char *const suffixes[] = {
        [BY_VALUE] = "", [BY_SLOT] = "_ptr", [SLOT_SIZE] = "_size"};
    return g_strconcat(parameter->argument->name, suffixes[parameter->passing], NULL);
}

char *hook_format_prototype(const struct instr_config *config, const struct hook *hook,
                            enum hook_form form)
{
    struct signature signature;
    hook_get_signature(hook, form, &signature);
    g_autofree char *name = hook_format_name(config, hook, form);
    GString *text =
        g_string_new(signature.returned ? argument_get_c_type(signature.returned) : "void ");
    g_string_append_printf(text, "%s(%s", name, signature.count ? "" : "void");
    for (unsigned i = 0; i < signature.count; i++) {
        const struct parameter *parameter = &signature.parameters[i];
        g_autofree char *variable = parameter_format_name(parameter);
        g_string_append_printf(
            text, "%s%s%s%s", i ? ", " : "",
            parameter->passing == SLOT_SIZE ? "int32_t " : argument_get_c_type(parameter->argument),
            parameter->passing == BY_SLOT ? "*" : "", variable);
    }
    return g_string_free(g_string_append_c(text, ')'), false);
}

LLVMTypeRef argument_get_llvm_type(const struct argument *argument, LLVMContextRef context)
{
    static const unsigned bits[] = {[ARG_I8] = 8, [ARG_I32] = 32, [ARG_I64] = 64};
    return argument->type <= ARG_I64 ? LLVMIntTypeInContext(context, bits[argument->type])
                                     : LLVMPointerTypeInContext(context, 0);
}

LLVMTypeRef signature_get_type(const struct signature *signature, LLVMContextRef context)
{
    LLVMTypeRef types[G_N_ELEMENTS(signature->parameters)];
    for (unsigned i = 0; i < signature->count; i++) {
        const struct parameter *parameter = &signature->parameters[i];
        types[i] = parameter->passing == BY_SLOT ? LLVMPointerTypeInContext(context, 0)
                   : parameter->passing == SLOT_SIZE
                       ? LLVMInt32TypeInContext(context)
                       : argument_get_llvm_type(parameter->argument, context);
    }
    LLVMTypeRef result = signature->returned ? argument_get_llvm_type(signature->returned, context)
                                             : LLVMVoidTypeInContext(context);
    return LLVMFunctionType(result, types, signature->count, false);
}
