/* Absolute paths without "." and ".." that still name the same file. */
#ifndef INSTR_COMMON_NORMALIZE_PATH_H
#define INSTR_COMMON_NORMALIZE_PATH_H

#include <glib.h>
#include <stdlib.h>

/* Like g_canonicalize_filename, but ".." after a symbolic link leads to the parent of its target.
 * Other links stay unresolved, and the file need not exist. `directory` is absolute, or NULL for
 * the working directory. The caller frees the result. */
static inline char *normalize_path(const char *path, const char *directory)
{
    g_autofree char *base = directory ? g_strdup(directory) : g_get_current_dir();
    g_autofree char *absolute = g_build_filename(g_path_is_absolute(path) ? "/" : base, path, NULL);
    g_auto(GStrv) components = g_strsplit(absolute, "/", 0);
    char *result = g_strdup("/");
    for (char **component = components; *component; component++) {
        g_autofree char *prefix = result;
        bool leaves_link =
            g_str_equal(*component, "..") && g_file_test(prefix, G_FILE_TEST_IS_SYMLINK);
        g_autofree char *target = leaves_link ? realpath(prefix, NULL) : NULL;
        result = g_canonicalize_filename(*component, target ? target : prefix);
    }
    return result;
}

#endif
