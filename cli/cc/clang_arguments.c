#include "cli/cc/clang_arguments.h"

#include "cli/cc/response_files.h"

enum {
    SKIPS_LINK = 1 << 0,
    PREPROCESSES = 1 << 1,
    NO_LINE_MARKERS = 1 << 2,
    STATIC = 1 << 3,
    NO_DEFAULT_LIBC = 1 << 4,
    NO_START_FILES = 1 << 5,
    RECORDS_REMARKS = 1 << 6,
    REMAPS_DIRECTORY = 1 << 7,
    HELP = 1 << 8,
    VERSION = 1 << 9,
    HAS_INPUT = 1 << 10,
    NAMES_LIBC = 1 << 11,
    NAMES_START_FILE = 1 << 12,
    NAMES_OUTPUT_NEXT = 1 << 13,
};

// clang-format off
static const struct rule {
    int properties;
    const char *patterns[12];
} option_rules[] = {
    {SKIPS_LINK, {"-c", "-S", "-r", "-fsyntax-only", "-emit-ast", "--analyze", "--precompile", "--compile", "--assemble", "--emit-static-lib"}},
    {SKIPS_LINK | PREPROCESSES, {"-E", "--preprocess"}},
    {SKIPS_LINK | NO_LINE_MARKERS, {"-M", "-MM", "--dependencies", "--user-dependencies"}},
    {NO_LINE_MARKERS, {"-P", "-dM", "--no-line-commands"}},
    {STATIC, {"-static", "--static", "-static-pie"}},
    {NO_DEFAULT_LIBC, {"-nodefaultlibs", "-nolibc"}},
    {NO_DEFAULT_LIBC | NO_START_FILES, {"-nostdlib", "--no-standard-libraries"}},
    {NO_START_FILES, {"-nostartfiles"}},
    {RECORDS_REMARKS, {"-fsave-optimization-record=*"}},
    {REMAPS_DIRECTORY, {"-ffile-prefix-map=*", "-fdebug-prefix-map=*", "-ffile-compilation-dir=*", "-fdebug-compilation-dir*"}},
    {HELP, {"--help", "-help"}},
    {VERSION, {"--version"}},
    {},
}, linker_rules[] = {
    {SKIPS_LINK, {"-r", "-i", "-Ur", "--relocatable"}},
    {NAMES_OUTPUT_NEXT, {"-h", "-soname", "--soname", "-Map", "--Map", "-o", "--output"}},
    {NAMES_LIBC, {"libc.a", "*/libc.a"}},
    {NAMES_START_FILE, {"*crt1.o"}},
    {},
};

static const char *const options_with_value[] = {
    "-B", "-D", "-F", "-I", "-L", "-MF", "-MJ", "-MQ", "-MT", "-T", "-U", "-Xanalyzer",
    "-Xassembler", "-Xclang", "-Xlinker", "-Xpreprocessor", "-arch", "-dependency-file", "-dumpdir",
    "-e", "-idirafter", "-imacros", "-include", "-include-pch", "-iprefix", "-iquote", "-isysroot",
    "-isystem", "-ivfsoverlay", "-iwithprefix", "-iwithprefixbefore", "-l", "-mllvm", "-o",
    "-resource-dir", "-rpath", "-target", "-u", "-x", "-z", "--config", "--output", "--param",
    "--serialize-diagnostics", "--sysroot", NULL};

static const char *const source_suffixes[] = {
    ".c", ".i", ".C", ".cc", ".cp", ".cpp", ".CPP", ".cxx", ".c++", ".cppm", ".ii", ".m", ".mm", ".ll", ".bc", NULL};
static const char *const header_suffixes[] = {".h", ".H", ".hh", ".hpp", ".hxx", NULL};
// clang-format on

static int get_properties(const char *argument, const struct rule *rule)
{
    for (; rule->properties; rule++)
        for (const char *const *pattern = rule->patterns; *pattern; pattern++)
            if (strchr(*pattern, '*') ? g_pattern_match_simple(*pattern, argument)
                                      : g_str_equal(*pattern, argument))
                return rule->properties;
    return 0;
}

/* A header is precompiled, with or without -c. */
static bool is_header(const char *path, const char *language)
{
    if (!g_str_equal(language, "none"))
        return g_str_has_suffix(language, "-header");
    const char *suffix = strrchr(path, '.');
    return suffix && g_strv_contains(header_suffixes, suffix);
}

static void count_input(struct clang_job *job, const char *path, const char *language)
{
    const char *suffix = strrchr(path, '.');
    job->source_count +=
        !g_str_equal(language, "none") || (suffix && g_strv_contains(source_suffixes, suffix));
    job->has_stream_input |=
        *path == '-' || *path == '@' ||
        (g_file_test(path, G_FILE_TEST_EXISTS) && !g_file_test(path, G_FILE_TEST_IS_REGULAR));
}

/* `value` is the separate argument after -l or -L, or NULL. Returns the argument's properties. */
static int parse_linker_argument(struct clang_job *job, const char *argument, const char *value)
{
    if (g_str_has_prefix(argument, "-L")) {
        g_ptr_array_add(job->library_directories,
                        g_strdup(value ? value : argument + strlen("-L")));
        return 0;
    }
    if (g_str_has_prefix(argument, "-l")) {
        const char *name = value ? value : argument + strlen("-l");
        g_ptr_array_add(job->libraries, g_strdup(name));
        return HAS_INPUT | (g_str_equal(name, "c") ? NAMES_LIBC : 0);
    }
    /* The value of -o, -soname or -Map is not an input, even if the file exists. */
    if (*argument != '-' && !job->names_output_next)
        g_ptr_array_add(job->files, g_strdup(argument));
    int properties = get_properties(argument, linker_rules);
    job->names_output_next = properties & NAMES_OUTPUT_NEXT;
    return HAS_INPUT | properties;
}

/* The linker reads response files of its own. */
static int parse_linker_list(struct clang_job *job, const char *list)
{
    int properties = 0;
    g_auto(GStrv) words = g_strsplit(list, ",", 0), expanded = expand_response_files(words);
    for (char **word = expanded; *word; word++)
        properties |= parse_linker_argument(job, *word, NULL);
    return properties;
}

static int parse_arguments(struct clang_job *job, char *const *arguments)
{
    int properties = 0;
    const char *language = "none";
    for (const char *argument; (argument = *arguments); arguments++) {
        const char *value = g_strv_contains(options_with_value, argument) ? arguments[1] : NULL;
        arguments += value != NULL;
        bool is_input = *argument != '-' || g_str_equal(argument, "-");
        if (is_input)
            count_input(job, argument, language);
        if (g_str_has_prefix(argument, "-x"))
            language = value ? value : argument + strlen("-x");
        else if (is_input)
            properties |=
                is_header(argument, language) ? 0 : parse_linker_argument(job, argument, NULL);
        else if (g_str_has_prefix(argument, "-l") || g_str_has_prefix(argument, "-L"))
            properties |= parse_linker_argument(job, argument, value);
        else if (g_str_has_prefix(argument, "-Wl,"))
            properties |= parse_linker_list(job, argument + strlen("-Wl,"));
        else if (value && g_str_equal(argument, "-Xlinker"))
            properties |= parse_linker_argument(job, value, NULL);
        else
            properties |= get_properties(argument, option_rules);
    }
    return properties;
}

struct clang_job clang_job_parse(char *const *arguments)
{
    struct clang_job job = {.files = g_ptr_array_new_with_free_func(g_free),
                            .libraries = g_ptr_array_new_with_free_func(g_free),
                            .library_directories = g_ptr_array_new_with_free_func(g_free)};
    int properties = parse_arguments(&job, arguments);
    job.links = (properties & (HAS_INPUT | SKIPS_LINK)) == HAS_INPUT;
    job.is_static = properties & STATIC;
    job.lacks_libc =
        job.is_static && ((properties & (NO_DEFAULT_LIBC | NAMES_LIBC)) == NO_DEFAULT_LIBC ||
                          (properties & (NO_START_FILES | NAMES_START_FILE)) == NO_START_FILES);
    job.prints_line_markers = (properties & (PREPROCESSES | NO_LINE_MARKERS)) == PREPROCESSES;
    job.tracks_lines = properties & RECORDS_REMARKS;
    job.remaps_directory = properties & REMAPS_DIRECTORY;
    job.prints_help = properties & HELP;
    job.prints_version = properties & VERSION;
    return job;
}

void clang_job_clear(struct clang_job *job)
{
    g_clear_pointer(&job->files, g_ptr_array_unref);
    g_clear_pointer(&job->libraries, g_ptr_array_unref);
    g_clear_pointer(&job->library_directories, g_ptr_array_unref);
}
