#include "cli/cc/static_allocator.h"

#include "cli/cc/wrappers.h"
#include "common/presets.h"
#include "proto/heap_functions.h"

#include <ar.h>
#include <stdint.h>

#define FUNCTION_NAME(name, ...) #name,
static const char *const c_functions[] = {LIBC_FUNCTIONS(FUNCTION_NAME)
                                              EXTENSION_FUNCTIONS(FUNCTION_NAME) NULL};
static const char *const operators[] = {OPERATOR_FUNCTIONS(FUNCTION_NAME) NULL};
#define OPERATOR_NEW "_Znwm"

/* Returns the NUL-terminated names in the symbol index of the archive `path`, or NULL if it has
 * none. */
static GBytes *read_archive_symbols(const char *path)
{
    /* Opening a pipe could consume clang's input. */
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return NULL;
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, NULL);
    size_t start = SARMAG + sizeof(struct ar_hdr),
           length = file ? g_mapped_file_get_length(file) : 0;
    if (length < start + sizeof(uint64_t))
        return NULL;
    const char *data = g_mapped_file_get_contents(file);
    const struct ar_hdr *header = (const struct ar_hdr *)(data + SARMAG);
    if (memcmp(data, ARMAG, SARMAG) != 0 && memcmp(data, "!<thin>\n", SARMAG) != 0)
        return NULL;
    /* The index is a big-endian count, that many offsets of the same width, and the names. */
    size_t width = !memcmp(header->ar_name, "/ ", 2)        ? 4
                   : !memcmp(header->ar_name, "/SYM64/", 7) ? 8
                                                            : 0;
    g_autofree char *size_text = g_strndup(header->ar_size, sizeof header->ar_size);
    uint64_t size = g_ascii_strtoull(size_text, NULL, 10), count = 0;
    for (size_t i = 0; i < width; i++)
        count = count << 8 | (uint8_t)data[start + i];
    if (!width || size > length - start || count >= size / width)
        return NULL;
    size_t names_offset = (count + 1) * width;
    g_autoptr(GBytes) contents = g_mapped_file_get_bytes(file);
    return g_bytes_new_from_bytes(contents, start + names_offset, size - names_offset);
}

static bool has_symbol(GBytes *symbols, const char *name)
{
    size_t size, name_size = strlen(name) + 1;
    const char *names = g_bytes_get_data(symbols, &size);
    for (size_t i = 0; i + name_size <= size; i += strnlen(names + i, size - i) + 1)
        if (!memcmp(names + i, name, name_size))
            return true;
    return false;
}

static bool has_argument(const struct request *request, const char *pattern)
{
    for (char **argument = request->options.expanded; *argument; argument++)
        if (g_pattern_match_simple(pattern, *argument))
            return true;
    return false;
}

/* Returns the directories of -L, followed by clang's default ones. */
static GStrv list_library_directories(const struct request *request)
{
    g_autoptr(GStrvBuilder) directories = g_strv_builder_new();
    for (unsigned i = 0; i < request->job.library_directories->len; i++)
        g_strv_builder_add(directories, request->job.library_directories->pdata[i]);

    /* The user's arguments may select a target or a sysroot. */
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, request->options.clang, "-print-search-dirs", NULL);
    g_strv_builder_addv(builder, (const char **)request->options.arguments);
    g_auto(GStrv) command = g_strv_builder_end(builder);
    g_autofree char *output = NULL;
    g_spawn_sync(NULL, command, NULL,
                 G_SPAWN_SEARCH_PATH | G_SPAWN_STDERR_TO_DEV_NULL | G_SPAWN_LEAVE_DESCRIPTORS_OPEN,
                 NULL, NULL, &output, NULL, NULL, NULL);
    static const char label[] = "libraries: =";
    char *list = output ? strstr(output, label) : NULL;
    if (list) {
        g_auto(GStrv) defaults = g_strsplit(g_strchomp(list + strlen(label)), ":", 0);
        g_strv_builder_addv(directories, (const char **)defaults);
    }
    return g_strv_builder_end(directories);
}

/* Returns the path of the file that -l`library` selects, or NULL. */
static char *find_library(GStrv directories, const char *library, bool prefers_archive)
{
    g_autofree char *shared = g_strdup_printf("lib%s.so", library);
    g_autofree char *archive = g_strdup_printf("lib%s.a", library);
    const char *exact_names[] = {library + 1, NULL}, *default_names[] = {shared, archive, NULL};
    for (char **directory = directories; *directory; directory++) {
        for (const char **name = *library == ':' ? exact_names : default_names + prefers_archive;
             *name; name++) {
            g_autofree char *path = g_build_filename(*directory, *name, NULL);
            if (g_file_test(path, G_FILE_TEST_EXISTS))
                return g_steal_pointer(&path);
        }
    }
    return NULL;
}

/* Returns the symbols of `path` if it is an archive that defines malloc, else NULL. */
static GBytes *read_allocator_symbols(const char *path)
{
    g_autoptr(GBytes) symbols = path ? read_archive_symbols(path) : NULL;
    return symbols && has_symbol(symbols, "malloc") ? g_steal_pointer(&symbols) : NULL;
}

static GBytes *find_allocator_symbols(const struct request *request)
{
    const struct clang_job *job = &request->job;
    GBytes *symbols = NULL;
    for (unsigned i = 0; !symbols && i < job->files->len; i++)
        symbols = read_allocator_symbols(job->files->pdata[i]);
    if (symbols || !job->libraries->len)
        return symbols;
    /* -Bstatic may not apply to every library, but thunks also work with a shared allocator. */
    bool prefers_archive =
        has_argument(request, "*-Bstatic*") || has_argument(request, "-Wl,*-static*");
    g_auto(GStrv) directories = list_library_directories(request);
    for (unsigned i = 0; !symbols && i < job->libraries->len; i++) {
        const char *library = job->libraries->pdata[i];
        g_autofree char *path =
            g_str_equal(library, "c") ? NULL : find_library(directories, library, prefers_archive);
        symbols = read_allocator_symbols(path);
    }
    return symbols;
}

static void add_symbol_option(GStrvBuilder *flags, const char *option, const char *symbol)
{
    g_autofree char *flag = g_strdup_printf("-Wl,--%s=%s", option, symbol);
    g_strv_builder_add(flags, flag);
}

static bool is_cxx_link(const struct request *request)
{
    return strstr(request->options.clang, "++") || has_argument(request, "*-l*c++") ||
           has_argument(request, "*lib*c++.*");
}

/* --wrap hides the program's references from the archive, so --undefined extracts its members. */
static void add_thunk_flags(GStrvBuilder *flags, const struct request *request, GBytes *symbols)
{
    for (const char *const *name = c_functions; *name; name++) {
        if (has_symbol(symbols, *name)) {
            add_symbol_option(flags, "wrap", *name);
            add_symbol_option(flags, "undefined", *name);
        }
    }
    /* The member with the operators needs the C++ library. */
    if (has_symbol(symbols, OPERATOR_NEW) && is_cxx_link(request)) {
        for (const char *const *name = operators; *name; name++)
            add_symbol_option(flags, "wrap", *name);
        add_symbol_option(flags, "undefined", OPERATOR_NEW);
    }
    g_autofree char *thunks = get_installed_path("lib/libinstr_heap_thunks.a");
    g_strv_builder_add_many(flags, "-Wl,--undefined=__wrap_malloc,--push-state,--no-whole-archive",
                            "-Xlinker", thunks, "-Wl,--pop-state", NULL);
}

GStrv get_static_allocator_flags(const struct request *request)
{
    /* After "--", clang would take flags for file names. */
    if (!request->job.links || request->job.is_static || request->options.hooks ||
        has_argument(request, "--"))
        return NULL;
    g_auto(GStrv) wrappers = find_required_wrappers(request);
    g_autoptr(GBytes) symbols = g_strv_contains((const char *const *)wrappers, "heap")
                                    ? find_allocator_symbols(request)
                                    : NULL;
    if (!symbols)
        return NULL;
    g_autoptr(GStrvBuilder) flags = g_strv_builder_new();
    /* A shared library needs no thunks, and a program's own __wrap_malloc would conflict with them.
     */
    if (!has_argument(request, "-shared") && !has_argument(request, "--shared") &&
        !has_argument(request, "*-wrap*alloc*") && !has_argument(request, "*-wrap*free*") &&
        !has_argument(request, "--wrap"))
        add_thunk_flags(flags, request, symbols);
    return g_strv_builder_end(flags);
}
