#include "schema/analysis/base/source_paths.h"

#include "common/normalize_path.h"

static bool has_path_suffix(const char *path, const char *end)
{
    size_t before = strlen(path) - strlen(end);
    return g_str_has_suffix(path, end) && (!before || *end == '/' || path[before - 1] == '/');
}

/* Returns how closely `recorded` matches `given`, from 0 (not at all) to 3 (the same file). */
static int score_path(const char *recorded, const char *given)
{
    g_autofree char *absolute = normalize_path(given, NULL);
    g_autofree char *normalized = normalize_path(recorded, "/");
    g_autofree char *name = g_path_get_basename(given);
    if (g_str_equal(normalized, absolute))
        return 3;
    if (has_path_suffix(normalized, given))
        return 2;
    return has_path_suffix(normalized, name) && g_file_test(given, G_FILE_TEST_EXISTS);
}

const char *find_recorded_path(struct catalog *catalog, const char *given, GError **error)
{
    const char *best = NULL, *tied = NULL;
    int best_score = 0;
    const GArray *hashes = catalog_get_modules(catalog);
    for (size_t i = 0; i < hashes->len; i++) {
        const struct module *module =
            catalog_get_module(catalog, g_array_index(hashes, uint64_t, i));
        g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
        for (size_t k = 0; module && k < module->table->n_locations; k++) {
            char *file = module->table->files[module->table->locations[k]->file];
            if (!g_hash_table_add(seen, file))
                continue;
            int score = score_path(file, given);
            if (score > best_score) {
                best = file;
                best_score = score;
                tied = NULL;
            } else if (best && score == best_score && !g_str_equal(file, best)) {
                tied = file;
            }
        }
    }
    if (tied)
        fail(error, "%s could be %s or %s: give more of its path", given, best, tied);
    else if (!best)
        fail(error, "%s: no instrumented code comes from such a file", given);
    return tied ? NULL : best;
}
