/* Translates the -mllvm options of LLVM's Instrumentor to --instr- options. They then select the
 * hooks sink, their files become dependencies, and they reach no assembler or linker. */
#include "cli/cc/instrumentor_options.h"

#include "common/config_list.h"
#include "common/error.h"

/* The syntaxes that give clang an LLVM option: up to three words, and a prefix of the option's
 * word. */
static const struct option_syntax {
    const char *words[4], *prefix;
} syntaxes[] = {
    {{"-Xclang", "-mllvm", "-Xclang"}, ""},
    {{"-Xclang=-mllvm"}, "-Xclang="},
    {{"-Xclang=-mllvm", "-Xclang"}, ""},
    {{"-Xclang", "-mllvm"}, "-Xclang="},
    {{"-Xlinker", "-mllvm", "-Xlinker"}, ""},
    {{"-mllvm"}, ""},
    {{}, "-mllvm="},
    {{"-Wl,-mllvm"}, "-Wl,"},
    {{}, "-Wl,-mllvm,"},
    {{}, "-Wl,-mllvm="},
    {{}, "-Wl,-plugin-opt="},
    {{}, "-Wl,--plugin-opt="},
};

/* Returns the LLVM argument at `*cursor` and advances past it, or returns NULL. */
static const char *read_llvm_argument(char *const **cursor)
{
    for (size_t i = 0; i < G_N_ELEMENTS(syntaxes); i++) {
        char *const *word = *cursor;
        const char *const *expected = syntaxes[i].words;
        while (*expected && g_strcmp0(*word, *expected) == 0)
            word++, expected++;
        if (*expected || !*word || !g_str_has_prefix(*word, syntaxes[i].prefix))
            continue;
        const char *argument = *word + strlen(syntaxes[i].prefix);
        /* After a comma in -Wl, another argument of the linker begins. */
        if (g_str_has_prefix(*word, "-Wl,") && strchr(argument, ','))
            continue;
        *cursor = word + 1;
        return argument;
    }
    return NULL;
}

/* If `argument` is the option `name`, returns the rest of it: "" or "=VALUE". Otherwise NULL. */
static const char *match_option(const char *argument, const char *name)
{
    if (!argument || *argument != '-')
        return NULL;
    argument += argument[1] == '-' ? 2 : 1;
    const char *rest = g_str_has_prefix(argument, name) ? argument + strlen(name) : NULL;
    return rest && (!*rest || *rest == '=') ? rest : NULL;
}

static bool is_enabled_flag(const char *argument, const char *name)
{
    static const char *const true_values[] = {"", "=", "=1", "=true", "=True", "=TRUE", NULL};
    const char *rest = match_option(argument, name);
    return rest && g_strv_contains(true_values, rest);
}

/* The value follows "=", or is the LLVM argument at `*cursor`. NULL for another option. */
static const char *read_value(const char *argument, const char *name, char *const **cursor)
{
    const char *rest = match_option(argument, name);
    if (!rest)
        return NULL;
    return *rest ? rest + 1 : read_llvm_argument(cursor);
}

static bool has_trace_sink_option(char *const *cursor)
{
    while (*cursor) {
        const char *argument = read_llvm_argument(&cursor);
        if (is_enabled_flag(argument, "instrumentor-trace"))
            return true;
        cursor += !argument;
    }
    return false;
}

/* With a "/", a path is never taken for the name of a preset. */
static void add_config_options(GStrvBuilder *words, const char *const *paths)
{
    for (; paths && *paths; paths++) {
        bool is_ambiguous = !strpbrk(*paths, "/.") && !g_str_equal(*paths, "-");
        g_autofree char *option =
            g_strconcat("--instr-config=", is_ambiguous ? "./" : "", *paths, NULL);
        g_strv_builder_add(words, option);
    }
}

/* Adds the translation of the option at `*cursor` and advances past it, or returns false. */
static bool translate_option(GStrvBuilder *words, char *const **cursor, const char **list_path)
{
    char *const *next = *cursor;
    const char *argument = read_llvm_argument(&next), *value;
    if ((value = read_value(argument, "instrumentor-read-config-files", &next))) {
        g_auto(GStrv) paths = g_strsplit(value, ",", 0);
        add_config_options(words, (const char *const *)paths);
    } else if ((value = read_value(argument, "instrumentor-read-config-file", &next))) {
        add_config_options(words, (const char *[]){value, NULL});
    } else if ((value = read_value(argument, "instrumentor-read-config-paths-file", &next))) {
        *list_path = value;
    } else if (!is_enabled_flag(argument, "enable-instrumentor")) {
        return false;
    }
    g_strv_builder_add(words, "--instr-hooks");
    *cursor = next;
    return true;
}

GStrv translate_instrumentor_options(char *const *arguments, GError **error)
{
    if (has_trace_sink_option(arguments))
        return g_strdupv((char **)arguments);
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    const char *list_path = "";
    for (char *const *cursor = arguments; *cursor;)
        if (!translate_option(words, &cursor, &list_path))
            g_strv_builder_add(words, *cursor++);
    if (*list_path) {
        g_auto(GStrv) paths = config_list_read(list_path, error);
        if (paths && !*paths)
            fail(error, "%s: lists no config", list_path);
        if (!paths || !*paths)
            return NULL;
        add_config_options(words, (const char *const *)paths);
    }
    return g_strv_builder_end(words);
}
