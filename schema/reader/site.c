#include "schema/reader/site.h"

#include <inttypes.h>
#include <math.h>

static const Instr__Layout unknown_layout = {.opportunity = "unknown"};

struct site module_get_site(const struct module *module, uint32_t index)
{
    if (!module || index >= module->table->n_sites)
        return (struct site){.layout = &unknown_layout, .kind = EVENT_CUSTOM};
    const Instr__Site *entry = module->table->sites[index];
    return (struct site){module, entry, module->table->layouts[entry->layout],
                         module->layouts[entry->layout].kind};
}

struct site *chunk_resolve_sites(struct catalog *catalog, const struct chunk *chunk)
{
    struct site *sites = g_new(struct site, chunk->ops->len + 1);
    for (size_t i = 0; i < chunk->ops->len; i++) {
        const struct chunk_op *op = &g_array_index(chunk->ops, struct chunk_op, i);
        const struct module *module =
            op_is_event(op->kind) ? catalog_get_module(catalog, op->module) : NULL;
        sites[i] = module_get_site(module, op->site);
        /* Fields are read by the layout, so the op must have all its words. */
        if (module && sites[i].entry &&
            module->layouts[sites[i].entry->layout].word_count > op->words)
            sites[i] = module_get_site(NULL, 0);
    }
    return sites;
}

static struct source_location get_location(const struct module *module, uint32_t location_number)
{
    const Instr__Location *entry = module->table->locations[location_number - 1];
    return (struct source_location){module->function_keys[entry->function],
                                    module->table->files[entry->file], entry->line, entry->column,
                                    entry->inlined_at};
}

struct source_location site_get_source_location(const struct site *site)
{
    if (!site->module)
        return (struct source_location){0};
    if (site->entry->location)
        return get_location(site->module, site->entry->location);
    const Instr__Function *function = site->module->table->functions[site->entry->function];
    return (struct source_location){.function = site->module->function_keys[site->entry->function],
                                    .file = site->module->table->files[function->file],
                                    .line = function->line};
}

struct source_location site_get_other_source_location(const struct site *site, size_t index)
{
    return get_location(site->module, site->entry->other_locations[index]);
}

bool site_move_to_caller(const struct site *site, struct source_location *location)
{
    if (!location->inlined_at)
        return false;
    *location = get_location(site->module, location->inlined_at);
    return true;
}

struct value site_get_value(const struct site *site, const uint64_t *words, size_t index)
{
    const int64_t *constant = site->entry->constants;
    for (size_t i = 0; i < index; i++) {
        words += field_get_word_count(site->layout->fields[i]);
        if (site->layout->fields[i]->constant)
            constant++;
    }
    const Instr__Field *field = site->layout->fields[index];
    bool is_string = field->type == INSTR__TYPE__TYPE_STRING;
    size_t size = (size_t)field->size * MAX(field->lanes, 1);
    if (!field->constant)
        return (struct value){field, words, is_string ? strnlen((const char *)words, size) : size};
    if (!is_string)
        return (struct value){field, constant, MIN(size, sizeof *constant)};
    const char *text = *constant < 0 ? "" : site->module->table->strings[*constant];
    return (struct value){field, text, strlen(text)};
}

static struct field_info get_field_info(const struct site *site, size_t index)
{
    return site->module->layouts[site->entry->layout].fields[index];
}

enum event_field site_get_field_id(const struct site *site, size_t index)
{
    return get_field_info(site, index).id;
}

struct value site_get_pack_member(const struct site *site, const uint64_t *words,
                                  enum event_field id, int pack_index)
{
    for (size_t i = 0; id != FIELD_NONE && i < site->layout->n_fields; i++) {
        struct field_info field = get_field_info(site, i);
        if (field.id == id && field.pack_index == pack_index)
            return site_get_value(site, words, i);
    }
    return (struct value){0};
}

struct value site_get_field(const struct site *site, const uint64_t *words, enum event_field id)
{
    return site_get_pack_member(site, words, id, 0);
}

static size_t get_lane_size(struct value value)
{
    return value.field ? MIN(value.field->size, value.size) : 0;
}

static unsigned __int128 get_lane_bits(struct value value)
{
    unsigned __int128 bits = 0;
    size_t size = MIN(get_lane_size(value), sizeof bits);
    if (!size)
        return 0;
    if (value.field->type == INSTR__TYPE__TYPE_SIGNED && ((int8_t *)value.bytes)[size - 1] < 0)
        bits = ~bits;
    memcpy(&bits, value.bytes, size);
    return bits;
}

uint64_t value_get_integer(struct value value)
{
    return (uint64_t)get_lane_bits(value);
}

/* Decoded by hand, since the host may have no type for the traced machine's formats. */
struct float_format {
    Instr__Type type;
    size_t size;
    int exponent_bits, fraction_bits;
    int explicit_one; /* 1 for x87, which stores the leading bit that other formats imply */
};

static const struct float_format float_formats[] = {
    {INSTR__TYPE__TYPE_BFLOAT, 2, 8, 7, 0},   {INSTR__TYPE__TYPE_FLOAT, 2, 5, 10, 0},
    {INSTR__TYPE__TYPE_FLOAT, 4, 8, 23, 0},   {INSTR__TYPE__TYPE_FLOAT, 8, 11, 52, 0},
    {INSTR__TYPE__TYPE_FLOAT, 10, 15, 63, 1}, {INSTR__TYPE__TYPE_FLOAT, 16, 15, 112, 0},
};

static const struct float_format *find_float_format(struct value value)
{
    for (size_t i = 0; value.field && i < G_N_ELEMENTS(float_formats); i++)
        if (float_formats[i].type == value.field->type &&
            float_formats[i].size == get_lane_size(value))
            return &float_formats[i];
    return NULL;
}

double value_get_real(struct value value)
{
    const struct float_format *format = find_float_format(value);
    unsigned __int128 bits = get_lane_bits(value), one = 1;
    if (!format) {
        bool is_signed = value.field && value.field->type == INSTR__TYPE__TYPE_SIGNED;
        return is_signed ? (double)(__int128)bits : (double)bits;
    }
    int shift = format->fraction_bits + format->explicit_one,
        top = (1 << format->exponent_bits) - 1;
    int exponent = (int)(bits >> shift) & top;
    unsigned __int128 fraction = bits & ((one << format->fraction_bits) - 1);
    double magnitude = fraction ? NAN : INFINITY;
    if (exponent != top)
        magnitude = ldexp((double)(exponent ? fraction | one << format->fraction_bits : fraction),
                          MAX(exponent, 1) - top / 2 - format->fraction_bits);
    return bits >> (shift + format->exponent_bits) & 1 ? -magnitude : magnitude;
}

static bool is_integer_type(Instr__Type type)
{
    return type == INSTR__TYPE__TYPE_SIGNED || type == INSTR__TYPE__TYPE_UNSIGNED;
}

static bool is_plain_integer(struct value value)
{
    return is_integer_type(value.field->type) && get_lane_size(value) <= sizeof(uint64_t);
}

bool value_is_number(struct value value)
{
    return !value.field->lanes && (is_plain_integer(value) ||
                                   (find_float_format(value) && isfinite(value_get_real(value))));
}

/* Appends `number` with the fewest digits that parse back to the same value. */
static void append_real(GString *out, double number, bool is_single)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    for (int digits = is_single ? 6 : 15; digits <= 17; digits++) {
        g_snprintf(text, sizeof text, "%.*g", digits, number);
        double parsed = g_ascii_strtod(text, NULL);
        if (is_single ? (float)parsed == (float)number : parsed == number)
            break;
    }
    g_string_append(out, text);
}

static void append_lane(GString *out, struct value lane)
{
    const uint8_t *bytes = lane.bytes;
    Instr__Type type = lane.field->type;
    if (find_float_format(lane)) {
        append_real(out, value_get_real(lane), lane.size <= sizeof(float));
    } else if (is_plain_integer(lane)) {
        g_string_append_printf(out, type == INSTR__TYPE__TYPE_SIGNED ? "%" PRId64 : "%" PRIu64,
                               value_get_integer(lane));
    } else if ((is_integer_type(type) || type == INSTR__TYPE__TYPE_POINTER) && lane.size) {
        size_t top = lane.size - 1;
        while (top && !bytes[top])
            top--;
        g_string_append_printf(out, "0x%x", bytes[top]);
        while (top--) {
            g_string_append_c(out, "0123456789abcdef"[bytes[top] >> 4]);
            g_string_append_c(out, "0123456789abcdef"[bytes[top] & 15]);
        }
    } else {
        g_string_append_c(out, '{');
        for (size_t i = 0; i < lane.size; i++)
            g_string_append_printf(out, i ? " %02x" : "%02x", bytes[i]);
        g_string_append_c(out, '}');
    }
}

static void append_members(GString *out, struct value value)
{
    g_string_append_c(out, '{');
    for (size_t i = 0; i < value.field->n_members; i++) {
        const Instr__Member *member = value.field->members[i];
        if ((uint64_t)member->offset + member->size > value.size)
            break;
        Instr__Field field = {.type = member->type, .size = member->size};
        append_lane(
            g_string_append(out, i ? ", " : ""),
            (struct value){&field, (const char *)value.bytes + member->offset, member->size});
    }
    g_string_append_c(out, '}');
}

void value_append(GString *out, struct value value)
{
    if (!value.field)
        return;
    size_t size = get_lane_size(value);
    if (value.field->type == INSTR__TYPE__TYPE_STRING) {
        g_string_append_len(out, value.bytes, value.size);
    } else if (value.field->n_members) {
        append_members(out, value);
    } else if (!value.field->lanes || !size) {
        append_lane(out, value);
    } else {
        for (size_t offset = 0; offset + size <= value.size; offset += size) {
            g_string_append(out, offset ? ", " : "<");
            append_lane(out, (struct value){value.field, (const char *)value.bytes + offset, size});
        }
        g_string_append_c(out, '>');
    }
}
