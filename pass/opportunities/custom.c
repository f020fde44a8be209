/* Calls the callbacks of a table row. Those of a custom row take the public struct instr_site, and
 * their results are type-checked. */
#include "pass/llvm/values.h"
#include "pass/opportunities/getters.h"
#include "pass/opportunities/site.h"

bool opportunity_is_match(const struct opportunity *opportunity, LLVMValueRef instruction)
{
    return opportunity->matches
               ? opportunity->matches(instruction)
               : opportunity->custom.matches(instruction, opportunity->custom.data);
}

/* The definition of a custom argument; NULL for a built-in one. */
static const struct instr_argument *get_definition(const struct argument *argument,
                                                   const struct site *site)
{
    const struct opportunity *opportunity = site->opportunity;
    return argument->get ? NULL : &opportunity->custom_arguments[argument - opportunity->arguments];
}

static LLVMTypeRef get_parameter_type(const struct pass *pass, enum instr_argument_type type)
{
    return type == INSTR_ARGUMENT_INT8      ? pass->i8
           : type == INSTR_ARGUMENT_INT32   ? pass->i32
           : type == INSTR_ARGUMENT_POINTER ? pass->ptr
                                            : pass->i64;
}

static bool is_valid_for_parameter(const struct pass *pass, enum instr_argument_type type,
                                   LLVMValueRef value)
{
    if (type == INSTR_ARGUMENT_ANY)
        return true;
    if (type == INSTR_ARGUMENT_POINTER)
        return value_is_pointer(value);
    return LLVMGetTypeKind(LLVMTypeOf(value)) == LLVMIntegerTypeKind &&
           LLVMGetIntTypeWidth(LLVMTypeOf(value)) <=
               LLVMGetIntTypeWidth(get_parameter_type(pass, type));
}

/* Reports only the first error of the pass, since each further site would repeat it. */
static struct datum reject_value(struct site *site, const struct instr_argument *definition,
                                 LLVMValueRef value, const char *reason)
{
    char *text = LLVMPrintValueToString(value);
    if (!site->pass->log.failed)
        log_error(&site->pass->log, "argument '%s' of '%s': '%s' %s", definition->name,
                  site->opportunity->name, g_strstrip(text), reason);
    LLVMDisposeMessage(text);
    return make_empty_datum();
}

static struct datum check_value(struct site *site, const struct instr_argument *definition,
                                LLVMValueRef value)
{
    if (value && !is_valid_for_parameter(site->pass, definition->type, value))
        return reject_value(site, definition, value, "does not fit the declared type");
    if (value && value != site->instruction && site->position == POST &&
        definition->replace_in_post && !definition->set_value)
        return reject_value(site, definition, value,
                            "is not the instruction's result, so replacement requires set_value");
    return make_value_datum(value);
}

static LLVMValueRef build_custom_value(struct site *site, const struct datum *datum)
{
    const struct instr_argument *definition = datum->custom;
    struct instr_site described = site_describe(site);
    LLVMValueRef value = definition->build_value(&described, site->pass->builder, definition->data);
    position_builder_at_site(site);
    value = check_value(site, definition, value).value;
    return value ? value : LLVMConstNull(get_parameter_type(site->pass, definition->type));
}

/* Filters and traces must see the value that a hook's narrower parameter receives. */
static int64_t truncate_number(int64_t number, enum instr_argument_type type)
{
    return type == INSTR_ARGUMENT_INT8    ? (int8_t)number
           : type == INSTR_ARGUMENT_INT32 ? (int32_t)number
                                          : number;
}

struct datum argument_get_datum(const struct argument *argument, struct site *site)
{
    const struct instr_argument *definition = get_definition(argument, site);
    if (!definition)
        return argument->get(site);
    if (definition->build_value)
        return (struct datum){DATUM_BUILT, .build = build_custom_value, .custom = definition};
    struct instr_site described = site_describe(site);
    if (definition->get_number)
        return make_number_datum(truncate_number(
            definition->get_number(&described, definition->data), definition->type));
    if (definition->get_value)
        return check_value(site, definition, definition->get_value(&described, definition->data));
    const char *text = definition->get_string(&described, definition->data);
    return make_text_datum(text ? g_string_chunk_insert_const(site->pass->custom_strings, text)
                                : NULL);
}

bool argument_set_value(const struct argument *argument, struct site *site, LLVMValueRef value)
{
    const struct instr_argument *definition = get_definition(argument, site);
    if (argument->set) {
        argument->set(site, value);
        return true;
    }
    if (!definition || !definition->set_value)
        return false;
    struct instr_site described = site_describe(site);
    definition->set_value(&described, site->pass->builder, value, definition->data);
    position_builder_at_site(site);
    return true;
}
