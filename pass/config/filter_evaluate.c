/* Evaluates a filter at a site, in three-valued logic: a test of a run-time value is neither true
 * nor false, and so is its negation. */
#include "pass/config/filter.h"
#include "pass/llvm/shim.h"
#include "pass/llvm/values.h"
#include "pass/opportunities/site.h"

/* Ordered so that "and" is the minimum, "or" the maximum, and "not" the negation. */
enum truth { NO = -1, UNKNOWN = 0, YES = 1 };

static enum truth make_truth(bool condition)
{
    return condition ? YES : NO;
}

static enum truth evaluate_text_test(const struct filter *filter, const char *text)
{
    if (filter->literal == LITERAL_NULL || !text)
        return make_truth(filter->literal == LITERAL_NULL && !text);
    switch (filter->op) {
    case FILTER_STARTS_WITH:
        return make_truth(g_str_has_prefix(text, filter->text));
    case FILTER_ENDS_WITH:
        return make_truth(g_str_has_suffix(text, filter->text));
    case FILTER_CONTAINS:
        return make_truth(strstr(text, filter->text));
    case FILTER_MATCHES:
        return make_truth(regex_has_match(filter->regex, text));
    default:
        return make_truth(g_str_equal(text, filter->text));
    }
}

static enum truth evaluate_null_test(struct datum datum)
{
    if (datum.kind == DATUM_NONE)
        return YES;
    if (datum.is_never_null)
        return NO;
    bool is_known = datum.kind == DATUM_VALUE && LLVMIsAConstant(datum.value) &&
                    LLVMGetTypeKind(LLVMTypeOf(datum.value)) == LLVMPointerTypeKind;
    return is_known ? make_truth(LLVMIsNull(datum.value)) : UNKNOWN;
}

static enum truth evaluate_integer_test(const struct filter *filter, const struct pass *pass,
                                        struct datum datum)
{
    LLVMValueRef value = datum.value;
    if (datum.kind == DATUM_NUMBER || datum.kind == DATUM_NONE)
        value = LLVMConstInt(pass->i64, datum.number, true);
    else if (datum.kind != DATUM_VALUE || !is_integer_constant(value))
        return UNKNOWN;
    /* Four bits hold any digit, and one more the sign. */
    LLVMTypeRef wide = LLVMIntTypeInContext(pass->context, 4 * strlen(filter->text) + 1);
    int order = shim_compare_signed(value, LLVMConstIntOfString(wide, filter->text, filter->radix));
    return make_truth(filter->op == FILTER_EQUAL  ? order == 0
                      : filter->op == FILTER_LESS ? order < 0
                                                  : order > 0);
}

static enum truth evaluate_test(const struct filter *filter, struct site *site)
{
    struct datum datum = argument_get_datum(filter->property, site);
    if (filter->op == FILTER_FLAG)
        return make_truth(filter->property->traits & HAS_TRUTH_VALUE ? datum.truth_value
                                                                     : datum.number & filter->bit);
    if (filter->property->type == ARG_STRING)
        return evaluate_text_test(filter, datum.text);
    if (filter->literal == LITERAL_NULL)
        return evaluate_null_test(datum);
    return evaluate_integer_test(filter, site->pass, datum);
}

static enum truth evaluate_filter(const struct filter *filter, struct site *site)
{
    enum truth result;
    if (filter->operands) {
        enum truth decisive = filter->op == FILTER_ANY ? YES : NO;
        result = -decisive;
        for (unsigned i = 0; i < filter->operands->len && result != decisive; i++) {
            enum truth operand = evaluate_filter(filter->operands->pdata[i], site);
            result = filter->op == FILTER_ANY ? MAX(result, operand) : MIN(result, operand);
        }
    } else {
        result = evaluate_test(filter, site);
    }
    return filter->negated ? -result : result;
}

bool filter_accepts_site(const struct filter *filter, struct site *site)
{
    return !filter || evaluate_filter(filter, site) != NO;
}
