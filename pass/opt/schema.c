/* The JSON Schema of a config. It rejects the names that the reader only warns about. */
#include "pass/opt/opt.h"

static void add_string(json_object *object, const char *key, const char *text)
{
    json_object_object_add(object, key, json_object_new_string(text));
}

static json_object *add_object(json_object *object, const char *key)
{
    json_object *member = json_object_new_object();
    json_object_object_add(object, key, member);
    return member;
}

static json_object *add_schema(json_object *properties, const char *key, const char *type,
                               const char *description)
{
    json_object *schema = add_object(properties, key);
    add_string(schema, "type", type);
    if (description)
        add_string(schema, "description", description);
    return schema;
}

/* Returns the properties, which with descriptions are all that the object may hold. */
static json_object *close_object(json_object *schema)
{
    add_object(add_object(schema, "patternProperties"), "\\.description$");
    json_object_object_add(schema, "additionalProperties", json_object_new_boolean(false));
    return add_object(schema, "properties");
}

static void add_settings(json_object *properties)
{
    static const char *const types[] = {
        [SETTING_STRING] = "string", [SETTING_BOOLEAN] = "boolean", [SETTING_LIST] = "array"};
    for (const struct setting *setting = settings; setting->name; setting++) {
        json_object *schema =
            add_schema(properties, setting->name, types[setting->type], setting->description);
        if (setting->type == SETTING_LIST)
            add_schema(schema, "items", "string", NULL);
        else if (setting->type == SETTING_STRING)
            add_string(schema, "default", setting->initial);
        else
            json_object_object_add(schema, "default", json_tokener_parse(setting->initial));
    }
}

static void add_hook(json_object *section, const struct opportunity *opportunity,
                     enum position position)
{
    json_object *properties =
        close_object(add_schema(section, opportunity->name, "object", opportunity->description));
    add_schema(properties, "enabled", "boolean", NULL);
    add_schema(properties, "filter", "string", FILTER_DESCRIPTION);
    for (const struct argument *argument = opportunity->arguments; argument->name; argument++) {
        if (!argument_is_available(argument, position))
            continue;
        add_schema(properties, argument->name, "boolean", argument->description);
        g_autofree char *key = g_strconcat(argument->name, ".replace", NULL);
        if (argument_is_replaceable(argument, position))
            add_schema(properties, key, "boolean", "The program uses what the hook gives back.");
    }
}

static void add_section(json_object *sections, enum scope scope, enum position position)
{
    json_object *section =
        close_object(add_schema(sections, section_names[scope][position], "object", NULL));
    for (int i = 0; i < OPPORTUNITY_COUNT; i++)
        if (opportunities[i].scope == scope && opportunities[i].positions[position])
            add_hook(section, &opportunities[i], position);
}

char *generate_config_schema(void)
{
    json_object *root = json_object_new_object();
    add_string(root, "$schema", "http://json-schema.org/draft-07/schema#");
    add_string(root, "$comment", "Written by instr-opt --write-schema.");
    add_string(root, "title", "instr config");
    add_string(root, "type", "object");
    json_object *sections = close_object(root);
    add_schema(sections, "$schema", "string", NULL);
    add_settings(close_object(add_schema(sections, "configuration", "object", NULL)));
    for (enum scope scope = SCOPE_MODULE; scope < SCOPE_COUNT; scope++)
        for (enum position position = PRE; position < POSITION_COUNT; position++)
            if (section_names[scope][position])
                add_section(sections, scope, position);
    return json_serialize_and_free(root);
}
