/* Makes configs from files, from text, and from names given in code. */
#include "common/config_list.h"
#include "common/json_file.h"
#include "pass/config/config.h"

/* Frees the contents of `file`, and `error`. */
static struct instr_config *create_config_from_file(struct instr_registry *registry,
                                                    struct json_file *file, GError *error,
                                                    const struct instr_reporter *reporter)
{
    struct log log = {.reporter = reporter};
    struct instr_config *config = instr_registry_new_config(registry);
    if (error) {
        log_error(&log, "failed to %s: %s",
                  file->name ? "parse instrumentor configuration file"
                             : "open instrumentor configuration file for reading",
                  error->message);
        g_error_free(error);
    } else {
        g_free(config->name);
        config->name = g_strdup(file->name);
        g_autoptr(GPtrArray) repeats = json_file_find_duplicate_keys(file);
        for (unsigned i = 0; i < repeats->len; i++)
            log_warning(&log, "%s", (const char *)repeats->pdata[i]);
        config_apply(config, file->root, file, &log);
    }
    json_file_clear(file);
    if (log.failed)
        g_clear_pointer(&config, instr_config_free);
    return config;
}

struct instr_config *instr_registry_read_config(struct instr_registry *registry, const char *path,
                                                const struct instr_reporter *reporter)
{
    struct json_file file;
    GError *error = NULL;
    json_file_read(&file, path, &error);
    return create_config_from_file(registry, &file, error, reporter);
}

struct instr_config *instr_registry_parse_config(struct instr_registry *registry, const char *name,
                                                 const char *json, size_t size,
                                                 const struct instr_reporter *reporter)
{
    struct json_file file;
    GError *error = NULL;
    json_file_parse(&file, name, json, size, &error);
    return create_config_from_file(registry, &file, error, reporter);
}

struct instr_config *instr_config_read(const char *path, const struct instr_reporter *reporter)
{
    return instr_registry_read_config(NULL, path, reporter);
}

struct instr_config *instr_config_parse(const char *name, const char *json, size_t size,
                                        const struct instr_reporter *reporter)
{
    return instr_registry_parse_config(NULL, name, json, size, reporter);
}

static json_object *create_object_with_member(const char *key, json_object *value)
{
    json_object *object = json_object_new_object();
    json_object_object_add(object, key, value);
    return object;
}

bool instr_config_enable(struct instr_config *config, const char *section, const char *opportunity,
                         const char *arguments, const char *filter,
                         const struct instr_reporter *reporter)
{
    json_object *properties = create_object_with_member("enabled", json_object_new_boolean(true));
    g_auto(GStrv) keys = g_strsplit(arguments ? arguments : "", ",", 0);
    for (char **key = keys; *key; key++)
        json_object_object_add(properties, g_strstrip(*key), json_object_new_boolean(true));
    if (filter)
        json_object_object_add(properties, "filter", json_object_new_string(filter));

    struct log log = {.reporter = reporter};
    json_object *root =
        create_object_with_member(section, create_object_with_member(opportunity, properties));
    config_apply(config, root, NULL, &log);
    json_object_put(root);
    return !log.failed;
}

static void add_config(GPtrArray *configs, const char *path, struct log *log)
{
    struct instr_config *config = instr_config_read(path, log->reporter);
    if (config)
        g_ptr_array_add(configs, config);
    else
        log->failed = true;
}

static void add_listed_configs(GPtrArray *configs, const char *list, struct log *log)
{
    g_autoptr(GError) error = NULL;
    g_auto(GStrv) paths = config_list_read(list, &error);
    if (!paths) {
        log_error(log, "%s", error->message);
        return;
    }
    for (char **path = paths; *path; path++)
        add_config(configs, *path, log);
    if (!configs->len && !log->failed)
        log_error(log, "%s: lists no config", list);
}

GPtrArray *configs_read(const char *const *paths, const char *paths_file, struct log *log)
{
    g_autoptr(GPtrArray) configs =
        g_ptr_array_new_with_free_func((GDestroyNotify)instr_config_free);
    for (; paths && *paths; paths++)
        add_config(configs, *paths, log);
    if (paths_file && *paths_file)
        add_listed_configs(configs, paths_file, log);
    if (log->failed)
        return NULL;
    if (!configs->len)
        g_ptr_array_add(configs, instr_config_new_default());
    return g_steal_pointer(&configs);
}
