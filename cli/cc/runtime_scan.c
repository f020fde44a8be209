#include "cli/cc/runtime_scan.h"
/* Finds the parts of a user's runtime that are in other source files of the command than its hooks.
 *
 * The pass sees one file at a time, so it would instrument a helper that a hook calls in a second
 * file, and the hook would recurse. A scan runs clang's front end over all sources, with no output
 * file. For each source the pass prints "defines SYMBOL" for its exported functions, and
 * "uses SYMBOL" for the external functions that its runtime code references. A symbol with both
 * lines is runtime code too, so the scan is repeated until it finds no new one. */

static void add_pass_flag(GStrvBuilder *command, const char *flag)
{
    g_strv_builder_add_many(command, "-Xclang", "-mllvm", "-Xclang", flag, NULL);
}

static void add_runtime_function_flag(void *symbol, void *, void *command)
{
    g_autofree char *flag = g_strconcat("-instrumentor-runtime-function=", symbol, NULL);
    add_pass_flag(command, flag);
}

/* Returns clang's output, or NULL if it cannot start. The real compilation reports any error. */
static char *run_scan(char *const *command, GHashTable *runtime_functions)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, command[0], "-fsyntax-only", "-Xclang", "-emit-llvm-only",
                            NULL);
    add_pass_flag(builder, "-instrumentor-scan-runtime");
    g_hash_table_foreach(runtime_functions, add_runtime_function_flag, builder);
    g_strv_builder_addv(builder, (const char **)command + 1);
    g_strv_builder_add_many(builder, "-O0", "-w", NULL);
    g_auto(GStrv) scan_command = g_strv_builder_end(builder);
    char *output = NULL;
    g_spawn_sync(NULL, scan_command, NULL,
                 G_SPAWN_SEARCH_PATH | G_SPAWN_STDERR_TO_DEV_NULL | G_SPAWN_LEAVE_DESCRIPTORS_OPEN,
                 NULL, NULL, &output, NULL, NULL, NULL);
    return output;
}

/* Adds the symbols that `output` both uses and defines. Returns whether any of them is new. */
static bool add_runtime_functions(GHashTable *runtime_functions, const char *output)
{
    g_auto(GStrv) lines = g_strsplit(output, "\n", 0);
    g_autoptr(GHashTable) defined = g_hash_table_new(g_str_hash, g_str_equal);
    for (char **line = lines; *line; line++)
        if (g_str_has_prefix(*line, "defines "))
            g_hash_table_add(defined, *line + strlen("defines "));
    bool has_grown = false;
    for (char **line = lines; *line; line++)
        if (g_str_has_prefix(*line, "uses ") &&
            g_hash_table_contains(defined, *line + strlen("uses ")))
            has_grown |= g_hash_table_add(runtime_functions, g_strdup(*line + strlen("uses ")));
    return has_grown;
}

GStrv insert_runtime_function_flags(char *const *command)
{
    g_autoptr(GHashTable) functions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (bool has_grown = true; has_grown;) {
        g_autofree char *output = run_scan(command, functions);
        has_grown = output && add_runtime_functions(functions, output);
    }
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add(builder, command[0]);
    g_hash_table_foreach(functions, add_runtime_function_flag, builder);
    g_strv_builder_addv(builder, (const char **)command + 1);
    return g_strv_builder_end(builder);
}
