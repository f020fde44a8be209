/* Writes a whole config as JSON, each key followed by its description. */
#include "pass/config/config.h"
#include "pass/support/output_file.h"

static void add_suffixed_member(json_object *object, const char *key, const char *suffix,
                                json_object *value)
{
    g_autofree char *name = g_strconcat(key, suffix, NULL);
    json_object_object_add(object, name, value);
}

static void add_description(json_object *object, const char *key, const char *description)
{
    add_suffixed_member(object, key, ".description", json_object_new_string(description));
}

static json_object *serialize_setting(const struct instr_config *config,
                                      const struct setting *setting)
{
    const void *field = (const char *)config + setting->offset;
    if (setting->type == SETTING_STRING)
        return json_object_new_string(*(char *const *)field);
    if (setting->type == SETTING_BOOLEAN)
        return json_object_new_boolean(*(const bool *)field);
    const GPtrArray *entries = *(GPtrArray *const *)field;
    json_object *list = json_object_new_array();
    for (unsigned i = 0; i < entries->len; i++)
        json_object_array_add(list, json_object_new_string(entries->pdata[i]));
    return list;
}

static json_object *serialize_settings(const struct instr_config *config)
{
    json_object *object = json_object_new_object();
    for (const struct setting *setting = settings; setting->name; setting++) {
        json_object *value = serialize_setting(config, setting);
        bool is_initial = setting->type == SETTING_LIST
                              ? !json_object_array_length(value)
                              : g_str_equal(json_object_get_string(value), setting->initial);
        if (setting->written_only_if_set && is_initial) {
            json_object_put(value);
            continue;
        }
        json_object_object_add(object, setting->name, value);
        add_description(object, setting->name, setting->description);
    }
    return object;
}

static json_object *serialize_hook(const struct hook *hook)
{
    json_object *object = json_object_new_object();
    json_object_object_add(object, "enabled", json_object_new_boolean(hook->enabled));
    add_description(object, "enabled", hook->opportunity->description);
    json_object_object_add(object, "filter",
                           json_object_new_string(hook->filter_text ? hook->filter_text : ""));
    add_description(object, "filter", FILTER_DESCRIPTION);
    for (const struct argument *argument = hook->opportunity->arguments; argument->name;
         argument++) {
        if (!argument_is_available(argument, hook->position))
            continue;
        json_object_object_add(object, argument->name,
                               json_object_new_boolean(hook_has_argument(hook, argument)));
        if (hook_is_replacing_argument(hook, argument))
            add_suffixed_member(object, argument->name, ".replace", json_object_new_boolean(true));
        add_description(object, argument->name, argument->description);
    }
    return object;
}

static json_object *serialize_section(const struct instr_config *config, enum scope scope,
                                      enum position position)
{
    json_object *object = json_object_new_object();
    const struct opportunity *table = registry_get_opportunities(config->registry);
    for (int i = 0; i < config_count_opportunities(config); i++)
        if (table[i].scope == scope && table[i].positions[position])
            json_object_object_add(object, table[i].name,
                                   serialize_hook(&config->hooks[i][position]));
    return object;
}

char *json_serialize_and_free(json_object *root)
{
    int style = JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED | JSON_C_TO_STRING_NOSLASHESCAPE;
    char *text = g_strconcat(json_object_to_json_string_ext(root, style), "\n", NULL);
    json_object_put(root);
    return text;
}

char *instr_config_to_json(const struct instr_config *config)
{
    json_object *root = json_object_new_object();
    json_object_object_add(root, "configuration", serialize_settings(config));
    for (enum scope scope = SCOPE_MODULE; scope < SCOPE_COUNT; scope++)
        for (enum position position = PRE; position < POSITION_COUNT; position++)
            if (section_names[scope][position])
                json_object_object_add(root, section_names[scope][position],
                                       serialize_section(config, scope, position));
    return json_serialize_and_free(root);
}

bool configs_write(struct instr_config *const *configs, size_t count, const char *path,
                   struct log *log)
{
    bool numbered = count > 1 && !g_str_equal(path, "-");
    for (size_t i = 0; i < count; i++) {
        g_autofree char *name = numbered ? g_strdup_printf("%s.%zu", path, i) : g_strdup(path);
        g_autofree char *text = instr_config_to_json(configs[i]);
        if (!output_write(name, text, strlen(text), log))
            return false;
    }
    return true;
}
