#include "cli/cc/flags.h"

#include "cli/cc/default_clang.h"
#include "cli/cc/fingerprint.h"
#include "cli/cc/wrappers.h"
#include "common/error.h"
#include "common/presets.h"

/* Adds `prefix_flag`, unless it is NULL, and then the formatted flag. */
G_GNUC_PRINTF(3, 4)
static void add_flag(GStrvBuilder *flags, const char *prefix_flag, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *flag = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_strv_builder_add_many(flags, prefix_flag ? prefix_flag : flag, prefix_flag ? flag : NULL,
                            NULL);
}

/* A bare -mllvm would also reach the assembler and the linker, which have no plugin. */
static void add_pass_option(GStrvBuilder *flags, const char *name, const char *value)
{
    add_flag(flags, "-Xclang", "-mllvm");
    add_flag(flags, "-Xclang", "-%s=%s", name, value);
}

/* Tells build systems, and a ccache that runs clang, that the object depends on a file. */
static void add_dependency(void *path, void *flags)
{
    add_flag(flags, "-Xclang", "-fdepfile-entry=%s", (char *)path);
    /* clang ignores this flag of GCC's, and ccache watches its file. */
    add_flag(flags, NULL, "--specs=%s", (char *)path);
}

/* A ccache that runs instr-cc sees none of our flags, only what we preprocess. The header makes the
 * fingerprint a line marker's file name. As there is no such file, ccache also gives up its direct
 * mode, which would miss a change of $INSTR_CONFIG. */
static void add_fingerprint(GStrvBuilder *flags, const struct request *request, const char *headers)
{
    g_autofree char *digest = compute_fingerprint(request);
    add_flag(flags, NULL, "-D__INSTR_FINGERPRINT__=\"instr-%s\"", digest);
    add_flag(flags, "-Xclang", "-include");
    add_flag(flags, "-Xclang", "%s/instr_fingerprint.h", headers);
}

/* `list` has patterns between commas. A comma in a C++ name, as in "f(int, int)" or "operator,",
 * precedes a space or follows that keyword, and is not a separator. */
static void add_keep_options(GStrvBuilder *flags, const char *list)
{
    g_auto(GStrv) patterns = g_regex_split_simple("(?<!\\boperator),(?! )", list, G_REGEX_RAW, 0);
    for (char **pattern = patterns; *pattern; pattern++)
        add_pass_option(flags, "instrumentor-keep-function", *pattern);
}

static void add_compile_flags(GStrvBuilder *flags, const struct request *request)
{
    const struct options *options = &request->options;
    g_autofree char *plugin = get_installed_path(PLUGIN_PATH);
    g_autofree char *headers = get_installed_path("lib/instr/include");
    add_flag(flags, NULL, "-fplugin=%s", plugin);
    add_flag(flags, NULL, "-fpass-plugin=%s", plugin);
    add_pass_option(flags, "enable-instrumentor", "true");
    add_pass_option(flags, "instrumentor-trace", options->hooks ? "false" : "true");
    add_pass_option(flags, "instrumentor-strict", options->strict ? "true" : "false");
    for (char **path = request->configs.paths; *path; path++)
        add_pass_option(flags, "instrumentor-read-config-file", *path);
    for (char **list = options->kept_functions; list && *list; list++)
        add_keep_options(flags, *list);
    for (char **path = options->verifier_plugins; path && *path; path++)
        add_pass_option(flags, "instrumentor-verifier-plugin", *path);
    /* Naming the default format of optimization records has one effect: clang tracks source lines
     * even without -g. */
    if (!request->job.tracks_lines) {
        add_flag(flags, "-Xclang", "-opt-record-format");
        add_flag(flags, "-Xclang", "yaml");
        g_autofree char *frontend_plugin = get_installed_path(FRONTEND_PLUGIN_PATH);
        add_flag(flags, NULL, "-fplugin=%s", frontend_plugin);
    }
    /* Without -g, the names of IR values are the only record of the parameters' names. */
    if (request->configs.needs_value_names)
        add_flag(flags, NULL, "-fno-discard-value-names");
    /* The warning about a skipped function must not fail a build that has -Werror. */
    add_flag(flags, NULL, "-Wno-error=backend-plugin");
    add_flag(flags, "-idirafter", "%s", headers);
    if (!options->hooks)
        add_flag(flags, NULL, "-D__INSTR_TRACE__");
    add_dependency(plugin, flags);
    g_ptr_array_foreach(request->configs.files, add_dependency, flags);
    if (request->job.prints_line_markers)
        add_fingerprint(flags, request, headers);
}

/* Files are passed with -Xlinker, so that an earlier -x does not make clang compile them. */
static void add_link_flags(GStrvBuilder *flags, const struct request *request)
{
    g_autofree char *directory = get_installed_path("lib");
    const char *suffix = request->job.is_static ? "a" : "so";
    g_auto(GStrv) wrappers = find_required_wrappers(request);
    for (char **name = wrappers; request->job.is_static && *name; name++)
        print_error(
            "warning: libinstr_%s needs the dynamic loader, so a static program will lack its "
            "events",
            *name);
    add_flag(flags, NULL, "-Wl,--push-state,--no-as-needed,--whole-archive");
    for (char **name = wrappers; *name; name++)
        add_flag(flags, "-Xlinker", "%s/libinstr_%s.%s", directory, *name, suffix);
    /* -u forces each member of the archive in, because it may precede the objects that need it. */
    add_flag(
        flags, NULL,
        "-Wl,--no-whole-archive,-u,__instr_load,-u,__instr_resolver_enter,-u,__instr_keep_frame,"
        "-u,__instr_leave_group");
    if (request->job.is_static) /* rtclient/stubs/static_startup.c */
        add_flag(flags, NULL, "-Wl,--wrap=__libc_start_main,-u,__wrap___libc_start_main");
    add_flag(flags, "-Xlinker", "%s/libinstr_stubs.a", directory);
    add_flag(flags, "-Xlinker", "%s/libinstr.%s", directory, suffix);
    add_flag(flags, NULL, "-Wl,--pop-state");
    if (!request->job.is_static && !g_str_equal(directory, "/usr/lib"))
        add_flag(flags, "-Xlinker", "-rpath=%s", directory);
}

GStrv build_flags(const struct request *request, int steps)
{
    g_autoptr(GStrvBuilder) flags = g_strv_builder_new();
    /* GCC reads the file `specs` in a -B directory before it rejects any flag, and that file prints
     * an error. clang finds nothing there, but lists the directory in -print-search-dirs. */
    g_autofree char *gcc_directory = get_installed_path("lib/instr/gcc");
    add_flag(flags, NULL, "--start-no-unused-arguments");
    if (request->options.printed_steps || !g_str_equal(request->options.clang, default_clang))
        add_flag(flags, NULL, "-B%s", gcc_directory);
    if (steps & STEP_COMPILE)
        add_compile_flags(flags, request);
    if (steps & STEP_LINK && !request->options.hooks)
        add_link_flags(flags, request);
    add_flag(flags, NULL, "--end-no-unused-arguments");
    return g_strv_builder_end(flags);
}
