#include "schema/analysis/memory/access_values.h"

#include "schema/analysis/base/events.h"

/* The `operation` of an atomicrmw. */
enum { EXCHANGE, ADD, SUBTRACT, AND, NAND, OR, XOR };

static char *format_updated_value(const struct site *site, const uint64_t *words)
{
    struct value previous = site_get_field(site, words, FIELD_PREVIOUS);
    struct value operand = site_get_field(site, words, FIELD_OPERAND);
    struct value operation = site_get_field(site, words, FIELD_OPERATION);
    if (!operation.field || !operand.field || value_get_integer(operation) > XOR)
        return NULL;
    if (value_get_integer(operation) == EXCHANGE)
        return format_value(operand);
    if (!previous.field || previous.size > sizeof(uint64_t))
        return NULL;
    uint64_t a = value_get_integer(previous), b = value_get_integer(operand);
    uint64_t results[] = {[ADD] = a + b,     [SUBTRACT] = a - b, [AND] = a & b,
                          [NAND] = ~(a & b), [OR] = a | b,       [XOR] = a ^ b};
    previous.bytes = &results[value_get_integer(operation)];
    return format_value(previous);
}

bool access_is_failed_exchange(const struct access *access, const uint64_t *words)
{
    if (access->mode != (READS | WRITES))
        return false;
    struct value success = site_get_field(&access->memory_site->site, words, FIELD_SUCCESS);
    return success.field && !value_get_integer(success);
}

struct access_values read_access_values(const struct access *access, const uint64_t *words)
{
    const struct site *site = &access->memory_site->site;
    bool is_memset = site->kind == EVENT_MEMORY_INTRINSIC &&
                     access->memory_site->kind != MEMORY_COPY &&
                     access->memory_site->kind != MEMORY_MASKED;
    struct access_values values = {format_field_value(site, words, FIELD_PREVIOUS), NULL};
    struct value value = site_get_field(site, words, FIELD_VALUE);
    if (site->kind == EVENT_LOAD && value.field)
        return (struct access_values){format_value(value), format_value(value)};
    if (site->kind == EVENT_STORE)
        values.after = format_value(value);
    else if (is_memset && value.field)
        values.after = g_strdup_printf("all 0x%02x", (uint8_t)value_get_integer(value));
    else if (site->kind == EVENT_ATOMICRMW)
        values.after = format_updated_value(site, words);
    else if (site_get_field(site, words, FIELD_SUCCESS).field)
        values.after = format_field_value(
            site, words, access_is_failed_exchange(access, words) ? FIELD_PREVIOUS : FIELD_DESIRED);
    return values;
}
