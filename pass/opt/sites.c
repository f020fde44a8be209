/* instr-opt --list-sites. A line reads:
 *
 *     app.c:12: sum: load pre, id 3: left out: the filter rejects it */
#include "common/demangle/demangle.h"
#include "common/text.h"
#include "pass/llvm/values.h"
#include "pass/opt/opt.h"

/* The function that holds the site, or the global that it is about. The caller frees it. */
static char *get_owner_name(const struct instr_site *site)
{
    LLVMValueRef owner = site->function ? site->function : site->value;
    g_autofree char *name =
        demangle_with_format(owner ? value_get_name(owner) : "", NAME_WITH_RETURN_TYPE);
    return g_utf8_make_valid(name, -1);
}

static void append_line(const struct instr_site *site, void *out)
{
    g_autofree char *owner = get_owner_name(site);
    g_autoptr(GString) line = g_string_new(site->file);
    if (site->line)
        g_string_append_printf(line, ":%u", site->line);
    g_string_append_printf(line, ": %s%s%s %s", owner, *owner ? ": " : "", site->opportunity,
                           position_names[site->post]);
    if (site->id)
        g_string_append_printf(line, ", id %d", site->id);
    if (site->skipped)
        g_string_append_printf(line, ": left out: %s", site->skipped);
    g_autofree char *printable = escape_unprintable(line->str);
    g_string_append_printf(out, "%s\n", printable);
}

static json_object *make_nullable_string(const char *text)
{
    return text && *text ? json_object_new_string(text) : NULL;
}

static json_object *make_nullable_number(int64_t number)
{
    return number ? json_object_new_int64(number) : NULL;
}

static void append_object(const struct instr_site *site, void *data)
{
    GString *out = data;
    g_autofree char *owner = get_owner_name(site), *file = g_utf8_make_valid(site->file, -1);
    json_object *row = json_object_new_object();
    json_object_object_add(row, "file", make_nullable_string(file));
    json_object_object_add(row, "line", make_nullable_number(site->line));
    json_object_object_add(row, "function", make_nullable_string(site->function ? owner : NULL));
    json_object_object_add(row, "global", make_nullable_string(site->function ? NULL : owner));
    json_object_object_add(row, "opportunity", make_nullable_string(site->opportunity));
    json_object_object_add(row, "position", make_nullable_string(position_names[site->post]));
    json_object_object_add(row, "id", make_nullable_number(site->id));
    json_object_object_add(row, "unique_id", json_object_new_int64(site->unique_id));
    json_object_object_add(row, "left_out", make_nullable_string(site->skipped));
    g_string_append_printf(out, "%s\n%s", out->len ? "," : "",
                           json_object_to_json_string_ext(row, JSON_C_TO_STRING_NOSLASHESCAPE));
    json_object_put(row);
}

char *list_sites(LLVMModuleRef module, struct instr_options options, bool as_json)
{
    /* Listing writes no file, and needs no runtime. */
    for (size_t i = 0; i < options.config_count; i++) {
        struct instr_config *config = options.configs[i];
        *config->runtime_stubs_file = *config->runtime_bitcode = '\0';
        g_ptr_array_set_size(config->runtime_bitcodes, 0);
    }
    g_autoptr(GString) out = g_string_new(NULL);
    options.observe = as_json ? append_object : append_line;
    options.data = out;
    if (!instr_instrument(module, &options))
        return NULL;
    if (as_json)
        g_string_append(g_string_prepend_c(out, '['), "\n]\n");
    return g_string_free(g_steal_pointer(&out), false);
}
