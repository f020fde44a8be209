/* The reference page of the manual. */
#include "pass/opt/opt.h"
#include "pass/sinks/hooks/signature.h"

static const char introduction[] =
    "# Config reference\n\n"
    "Every key of a config. [Configs](configs.md) explains the format and\n"
    "[Your own hooks](hooks.md) the calls. `instr-opt --write-reference` writes this page.\n\n"
    "A hook's parameters are its enabled arguments, in the order listed.\n\n"
    "| Note | Meaning |\n|---|---|\n"
    "| post only | The pre hook does not have it. |\n"
    "| replace in pre, post | With `NAME.replace`, the program uses what the hook gives back. |\n"
    "| any type | A value of the program: as bits if it fits, else by pointer to the `_ind` hook. "
    "|\n"
    "| hooks only | A trace leaves it out. |\n"
    "| extension | LLVM's Instrumentor lacks it, so it is off unless a config names it. |\n";

static void append_settings(GString *out)
{
    g_string_append(out, "\n## configuration\n\n| Key | Default | Meaning |\n|---|---|---|\n");
    for (const struct setting *setting = settings; setting->name; setting++) {
        const char *quote = setting->type == SETTING_STRING ? "\"" : "";
        g_string_append_printf(out, "| `%s` | `%s%s%s` | %s |\n", setting->name, quote,
                               setting->initial ? setting->initial : "[]", quote,
                               setting->description);
    }
}

static void append_notes(GString *out, const struct argument *argument)
{
    static const struct {
        enum argument_trait trait;
        const char *note;
    } notes[] = {
        {POST_ONLY, "post only"},
        {REPLACE_IN_PRE, "replace in pre"},
        {REPLACE_IN_POST, "replace in post"},
        {MAY_BE_INDIRECT, "any type"},
        {HOOKS_ONLY, "hooks only"},
        {EXTENSION, "extension"},
    };
    size_t start = out->len;
    for (size_t i = 0; i < G_N_ELEMENTS(notes); i++)
        if (argument->traits & notes[i].trait)
            g_string_append_printf(out, "%s%s", out->len > start ? "; " : "", notes[i].note);
}

static void append_arguments(GString *out, const struct argument *argument)
{
    g_string_append(out, "\n| Name | Type | Notes | Meaning |\n|---|---|---|---|\n");
    for (; argument->name; argument++) {
        g_autofree char *type = g_strchomp(g_strdup(argument_get_c_type(argument)));
        g_string_append_printf(out, "| `%s` | `%s` | ", argument->name, type);
        append_notes(out, argument);
        g_string_append_printf(out, " | %s |\n", argument->description);
    }
}

static void append_opportunity(GString *out, const struct opportunity *opportunity)
{
    g_string_append_printf(out, "\n## %s\n\n%s%s\n", opportunity->name, opportunity->description,
                           opportunity->extension ? " An extension." : "");
    const char *separator = "In";
    for (enum position position = PRE; position < POSITION_COUNT; position++) {
        if (!opportunity->positions[position])
            continue;
        g_string_append_printf(out, "%s `%s`", separator,
                               section_names[opportunity->scope][position]);
        separator = " and";
    }
    g_string_append(out, ".\n");
    append_arguments(out, opportunity->arguments);
}

char *generate_reference_page(void)
{
    GString *out = g_string_new(introduction);
    append_settings(out);
    g_string_append(out, "\n## Properties of every site\n\n"
                         "A filter may test these, and the hook's enabled arguments.\n");
    append_arguments(out, site_properties);
    for (int i = 0; i < OPPORTUNITY_COUNT; i++)
        append_opportunity(out, &opportunities[i]);
    return g_string_free(out, false);
}
