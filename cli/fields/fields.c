#include "cli/fields/fields.h"

#include "cli/output/quoting.h"

void append_value(GString *out, struct value value)
{
    const char *quote = value.field->type == INSTR__TYPE__TYPE_STRING ? "\"" : "";
    value_append(g_string_append(out, quote), value);
    g_string_append(out, quote);
}

void append_json_value(GString *out, struct value value)
{
    size_t start = out->len;
    value_append(out, value);
    if (value_is_number(value))
        return;
    g_autofree char *text = g_strdup(out->str + start);
    append_json_string(g_string_truncate(out, start), text);
}

char *format_export_key(const Instr__Field *field)
{
    return *field->source_name ? g_strconcat("arguments.", field->source_name, NULL) : NULL;
}

static void append_json_member(GString *out, const char *key, struct value value)
{
    append_json_string(out, key);
    append_json_value(g_string_append(out, ": "), value);
}

void append_fields(GString *out, const struct site *site, const uint64_t *words,
                   enum field_style style)
{
    bool json = style == FIELDS_JSON || style == FIELDS_EXPORT;
    g_string_append(out, json ? "{" : "");
    for (size_t i = 0; i < site->layout->n_fields; i++) {
        struct value value = site_get_value(site, words, i);
        const Instr__Field *field = value.field;
        const char *key =
            style == FIELDS_TABLE && *field->source_name ? field->source_name : field->name;
        g_string_append(out, !i ? "" : json ? ", " : " ");
        if (json)
            append_json_member(out, key, value);
        else
            append_value(g_string_append_c(g_string_append(out, key), '='), value);
        g_autofree char *export_key = style == FIELDS_EXPORT ? format_export_key(field) : NULL;
        if (export_key)
            append_json_member(g_string_append(out, ", "), export_key, value);
    }
    g_string_append(out, json ? "}" : "");
}

char *format_named_arguments(const struct site *site, const uint64_t *words)
{
    GString *out = NULL;
    for (size_t i = 0; i < site->layout->n_fields; i++) {
        const char *name = site->layout->fields[i]->source_name;
        if (!*name)
            continue;
        out = out ? g_string_append(out, ", ") : g_string_new("{");
        append_json_member(out, name, site_get_value(site, words, i));
    }
    return out ? g_string_free(g_string_append_c(out, '}'), FALSE) : NULL;
}

void append_arguments(GString *out, const struct site *site, const uint64_t *words,
                      enum field_style style)
{
    bool json = style == FIELDS_JSON;
    size_t count = 0;
    for (size_t i = 0; i < site->layout->n_fields; i++) {
        if (site_get_field_id(site, i) != FIELD_ARGUMENTS)
            continue;
        g_string_append(out, count++ ? ", " : json ? "[" : "");
        if (style == FIELDS_TABLE && *site->layout->fields[i]->source_name)
            g_string_append_printf(out, "%s=", site->layout->fields[i]->source_name);
        (json ? append_json_value : append_value)(out, site_get_value(site, words, i));
    }
    g_string_append(out, json && count ? "]" : "");
}
