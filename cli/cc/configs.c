#include "cli/cc/configs.h"

#include "common/error.h"
#include "common/json_file.h"
#include "common/normalize_path.h"
#include "common/presets.h"

/* Appends a JSON string or array of strings. The pass reports a value of another type. */
static void add_strings(GPtrArray *strings, json_object *value)
{
    if (json_object_get_string_len(value))
        g_ptr_array_add(strings, g_strdup(json_object_get_string(value)));
    else if (json_object_is_type(value, json_type_array))
        for (size_t i = 0; i < json_object_array_length(value); i++)
            add_strings(strings, json_object_array_get_idx(value, i));
}

static bool has_value_arguments(json_object *root, const char *section)
{
    json_object *hook = json_object_object_get(json_object_object_get(root, section), "function");
    return json_object_get_boolean(json_object_object_get(hook, "enabled")) &&
           (json_object_get_boolean(json_object_object_get(hook, "arguments")) ||
            json_object_get_boolean(json_object_object_get(hook, "return_value")));
}

/* Appends the paths of the presets `names` that `configs->paths` lacks. */
static bool add_presets(struct configs *configs, char **names, GError **error)
{
    g_auto(GStrv) paths = resolve_config_paths(names, error);
    for (char **path = paths; path && *path; path++) {
        if (g_strv_contains((const char *const *)configs->paths, *path))
            continue;
        unsigned count = g_strv_length(configs->paths);
        configs->paths = g_renew(char *, configs->paths, count + 2);
        configs->paths[count] = g_strdup(*path);
        configs->paths[count + 1] = NULL;
    }
    return paths;
}

/* Whether the config `root` selects no events, and only adjusts which calls are frames. */
static bool has_only_frame_settings(json_object *root)
{
    static const char *const keys[] = {"library_calls", "library_functions", "keep_functions"};
    json_object *settings = json_object_object_get(root, "configuration");
    if (!json_object_is_type(settings, json_type_object) || json_object_object_length(root) != 1)
        return false;
    int key_count = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        key_count += json_object_object_get_ex(settings, keys[i], NULL);
    return key_count && key_count == json_object_object_length(settings);
}

/* Sets `*selects_events` unless the config has only frame settings. */
static bool read_config(struct configs *configs, const char *path, bool hooks, bool *selects_events,
                        GError **error)
{
    if (g_str_equal(path, "-") ||
        (g_file_test(path, G_FILE_TEST_EXISTS) && !g_file_test(path, G_FILE_TEST_IS_REGULAR)))
        return fail(error, "%s: a config must be a regular file, as clang reads it again", path);
    struct json_file file;
    bool is_valid = json_file_read(&file, path, error);
    json_object *settings = is_valid ? json_object_object_get(file.root, "configuration") : NULL;
    g_ptr_array_add(configs->files, g_strdup(path));
    *selects_events |= !is_valid || !has_only_frame_settings(file.root);
    if (hooks) {
        add_strings(configs->files, json_object_object_get(settings, "runtime_bitcode"));
        add_strings(configs->files, json_object_object_get(settings, "runtime_bitcodes"));
    }
    configs->needs_value_names |= is_valid && !hooks &&
                                  (has_value_arguments(file.root, "function_pre") ||
                                   has_value_arguments(file.root, "function_post"));
    add_strings(configs->wrappers, json_object_object_get(settings, "trace_libraries"));
    g_autoptr(GPtrArray) presets = g_ptr_array_new_null_terminated(1, g_free, TRUE);
    add_strings(presets, json_object_object_get(settings, "presets"));
    is_valid = is_valid && add_presets(configs, (char **)presets->pdata, error);
    json_file_clear(&file);
    return is_valid;
}

/* Printed flags may be used in another working directory. */
static void make_absolute(char **paths)
{
    for (; paths && *paths; paths++) {
        g_autofree char *original = *paths;
        *paths = normalize_path(original, NULL);
    }
}

bool configs_load(struct configs *configs, struct options *options, GError **error)
{
    const char *variable = g_getenv("INSTR_CONFIG");
    const char *fallback = options->hooks ? "" : DEFAULT_PRESET;
    g_auto(GStrv) defaults = g_strsplit(variable && *variable ? variable : fallback, ",", 0);
    *configs = (struct configs){
        .paths = resolve_config_paths(options->configs ? options->configs : defaults, error),
        .files = g_ptr_array_new_with_free_func(g_free),
        .wrappers = g_ptr_array_new_with_free_func(g_free)};
    if (options->printed_steps) {
        make_absolute(configs->paths);
        make_absolute(options->verifier_plugins);
    }
    for (char **path = options->verifier_plugins; path && *path; path++)
        g_ptr_array_add(configs->files, g_strdup(*path));
    bool is_valid = configs->paths, selects_events = options->hooks;
    for (size_t i = 0; is_valid && configs->paths[i]; i++) {
        is_valid = read_config(configs, configs->paths[i], options->hooks, &selects_events, error);
        if (is_valid && !selects_events && !configs->paths[i + 1])
            is_valid = add_presets(configs, (char *[]){DEFAULT_PRESET, NULL}, error);
    }
    return is_valid;
}

void configs_clear(struct configs *configs)
{
    g_strfreev(configs->paths);
    g_clear_pointer(&configs->files, g_ptr_array_unref);
    g_clear_pointer(&configs->wrappers, g_ptr_array_unref);
}
