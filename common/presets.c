/* Finds the install prefix, and the presets in it. */
#include "common/presets.h"

#include "common/error.h"

char *get_installed_path(const char *relative)
{
    g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *directory = g_path_get_dirname(program ? program : ".");
    g_autofree char *prefix = g_path_get_dirname(directory);
    return g_build_filename(prefix, relative, NULL);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static char *list_presets(const char *directory)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_null_terminated(1, g_free, TRUE);
    g_autoptr(GDir) entries = g_dir_open(directory, 0, NULL);
    for (const char *entry; entries && (entry = g_dir_read_name(entries));)
        if (g_strcmp0(strchr(entry, '.'), ".json") == 0)
            g_ptr_array_add(names, g_strndup(entry, strcspn(entry, ".")));
    g_ptr_array_sort(names, compare_names);
    return g_strjoinv(", ", (char **)names->pdata);
}

static char *resolve_config_path(const char *name, GError **error)
{
    if (strpbrk(name, "/.") || g_str_equal(name, "-"))
        return g_strdup(name);
    g_autofree char *directory = get_installed_path(PRESET_DIRECTORY);
    g_autofree char *preset = g_strdup_printf("%s/%s.json", directory, name);
    if (g_file_test(preset, G_FILE_TEST_EXISTS))
        return g_steal_pointer(&preset);
    if (g_file_test(name, G_FILE_TEST_EXISTS))
        return g_strdup(name);
    g_autofree char *preset_names = list_presets(directory);
    fail(error, "%s: no such config file or preset; the presets are: %s", *name ? name : "''",
         preset_names);
    return NULL;
}

GStrv resolve_config_paths(char *const *names, GError **error)
{
    g_autoptr(GStrvBuilder) paths = g_strv_builder_new();
    for (; names && *names; names++) {
        g_autofree char *path = resolve_config_path(*names, error);
        if (!path)
            return NULL;
        g_strv_builder_add(paths, path);
    }
    return g_strv_builder_end(paths);
}
