#include "cli/cc/fingerprint.h"

#include "common/presets.h"

#include <stdint.h>
#include <sys/stat.h>

/* A read error is ignored here, because the compilation reports it. */
static void add_contents(void *path, void *checksum)
{
    g_autofree char *contents = NULL;
    size_t size = 0;
    g_file_get_contents(path, &contents, &size, NULL);
    g_checksum_update(checksum, (const guchar *)&size, sizeof size);
    g_checksum_update(checksum, (const guchar *)contents, (gssize)size);
}

char *compute_fingerprint(const struct request *request)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_MD5);
    g_autofree char *plugin = get_installed_path(PLUGIN_PATH);
    add_contents(plugin, checksum);
    g_ptr_array_foreach(request->configs.files, add_contents, checksum);

    struct stat clang = {};
    g_autofree char *path = g_find_program_in_path(request->options.clang);
    if (path)
        stat(path, &clang);
    /* The site table has absolute paths, as debug information does. */
    g_autofree char *directory = request->job.remaps_directory ? g_strdup("") : g_get_current_dir();
    g_autofree char *rest =
        g_strdup_printf("%jd %jd %s", (intmax_t)clang.st_size, (intmax_t)clang.st_mtime, directory);
    g_checksum_update(checksum, (const guchar *)rest, -1);
    return g_strdup(g_checksum_get_string(checksum));
}
