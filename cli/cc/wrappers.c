/* Finds the wrapper libraries that a link needs, even if only the compile step had the config.
 *
 * The pass names them in symbols (proto/abi.h). A symbol's name appears as plain bytes in an
 * object, in bitcode, in a shared library and in the index of an archive, even a thin one, so one
 * byte search covers all of these formats. */
#include "cli/cc/wrappers.h"

#include "proto/abi.h"

static void add_unique_name(GPtrArray *names, const char *name)
{
    if (!g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL))
        g_ptr_array_add(names, g_strdup(name));
}

/* Adds the wrappers that the file requires to `names`. Returns false if `path` is no regular file.
 */
static bool search_file(GPtrArray *names, const char *path)
{
    /* Opening a pipe could consume input that is meant for clang. */
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return false;
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, NULL);
    const char *cursor = file ? g_mapped_file_get_contents(file) : NULL;
    const char *end = cursor ? cursor + g_mapped_file_get_length(file) : NULL;
    while (cursor && (cursor = memmem(cursor, end - cursor, INSTR_REQUIRES_PREFIX,
                                      strlen(INSTR_REQUIRES_PREFIX)))) {
        const char *start = cursor += strlen(INSTR_REQUIRES_PREFIX);
        while (cursor < end && (g_ascii_isalnum(*cursor) || *cursor == '_'))
            cursor++;
        g_autofree char *name = g_strndup(start, cursor - start);
        if (*name && cursor < end && *cursor == *INSTR_REQUIRES_SUFFIX)
            add_unique_name(names, name);
    }
    return true;
}

/* Searches only the -L directories: the system's libraries are not instrumented. */
static void search_library(GPtrArray *names, const struct clang_job *job, const char *library)
{
    g_autofree char *shared = g_strdup_printf("lib%s.so", library);
    g_autofree char *archive = g_strdup_printf("lib%s.a", library);
    const char *exact_names[] = {library + 1, NULL}, *default_names[] = {shared, archive, NULL};
    for (unsigned i = 0; i < job->library_directories->len; i++) {
        for (const char **file = *library == ':' ? exact_names : default_names + job->is_static;
             *file; file++) {
            g_autofree char *path =
                g_build_filename(job->library_directories->pdata[i], *file, NULL);
            if (search_file(names, path))
                return;
        }
    }
}

GStrv find_required_wrappers(const struct request *request)
{
    const struct clang_job *job = &request->job;
    GPtrArray *names = g_ptr_array_new_null_terminated(1, NULL, TRUE);
    for (unsigned i = 0; i < request->configs.wrappers->len; i++)
        add_unique_name(names, request->configs.wrappers->pdata[i]);
    for (unsigned i = 0; i < job->files->len; i++)
        search_file(names, job->files->pdata[i]);
    for (unsigned i = 0; i < job->libraries->len; i++)
        search_library(names, job, job->libraries->pdata[i]);
    return (GStrv)g_ptr_array_free(names, FALSE);
}
