#include "common/config_list.h"

GStrv config_list_read(const char *list_path, GError **error)
{
    static const char bom[] = "\xef\xbb\xbf";
    g_autofree char *text = NULL;
    if (!g_file_get_contents(list_path, &text, NULL, error)) {
        g_prefix_error(error, "cannot read the list of configs: ");
        return NULL;
    }
    g_autofree char *directory = g_path_get_dirname(list_path);
    g_auto(GStrv) lines =
        g_strsplit(text + (g_str_has_prefix(text, bom) ? strlen(bom) : 0), "\n", 0);
    g_autoptr(GStrvBuilder) paths = g_strv_builder_new();
    for (char **line = lines; *line; line++) {
        if (!*g_strstrip(*line))
            continue;
        g_autofree char *path =
            g_build_filename(g_path_is_absolute(*line) ? "" : directory, *line, NULL);
        g_strv_builder_add(paths, path);
    }
    return g_strv_builder_end(paths);
}
