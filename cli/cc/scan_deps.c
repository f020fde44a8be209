/* instr-clang-scan-deps: the dependency scanner that CMake selects for instr-c++, by its prefix.
 *
 * clang-scan-deps parses a compile command without running the compiler. It would miss the include
 * directory and macros that instr-c++ adds, and reject the --instr- options. */
#include "cli/cc/flags.h"
#include "common/error.h"

#include <errno.h>
#include <locale.h>
#include <stdio.h>
#include <unistd.h>

static const char help_text[] =
    "Usage:\n"
    "  instr-clang-scan-deps [OPTION...] -- instr-c++ [ARGUMENT...]\n\n"
    "Lists the C++20 modules that a compile command provides and requires. CMake runs it.\n"
    "It takes all the options of " INSTR_SCANNER ".\n\n"
    "Options:\n"
    "  --help        Print this\n"
    "  --version     Print the version\n\n"
    "Examples:\n"
    "  instr-clang-scan-deps -format=p1689 -- instr-c++ -std=c++20 -c app.cpp -o app.o\n";

static bool is_instr_compiler(const char *path)
{
    g_autofree char *name = g_path_get_basename(path);
    return g_str_equal(name, "instr-c++") || g_str_equal(name, "instr-cc");
}

/* Appends the clang command that `compile_command`, an instr-c++ command, would run. */
static bool add_clang_command(GStrvBuilder *words, char **compile_command, GError **error)
{
    struct request request = {};
    bool is_valid = options_parse(&request.options, compile_command, error);
    if (is_valid) {
        request.job = clang_job_parse(request.options.expanded);
        is_valid = configs_load(&request.configs, &request.options, error);
    }
    if (is_valid) {
        /* The scanner finds the standard library relative to the compiler's path. */
        g_autofree char *clang = g_find_program_in_path(request.options.clang);
        g_auto(GStrv) flags = build_flags(&request, STEP_COMPILE);
        g_strv_builder_add(words, clang ? clang : request.options.clang);
        g_strv_builder_addv(words, (const char **)flags);
        g_strv_builder_addv(words, (const char **)request.options.expanded);
    }
    configs_clear(&request.configs);
    clang_job_clear(&request.job);
    options_clear(&request.options);
    return is_valid;
}

/* Returns only on failure. */
static void exec_scanner(char **arguments, GError **error)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_add(words, INSTR_SCANNER);
    for (; *arguments && !(g_str_equal(arguments[-1], "--") && is_instr_compiler(*arguments));
         arguments++)
        g_strv_builder_add(words, *arguments);
    if (*arguments && !add_clang_command(words, arguments, error))
        return;
    g_auto(GStrv) command = g_strv_builder_end(words);
    execvp(command[0], command);
    fail(error, "cannot run %s: %s", command[0], g_strerror(errno));
}

int main(int, char **argv)
{
    setlocale(LC_CTYPE, "");
    g_autoptr(GError) error = NULL;
    if (g_strcmp0(argv[1], "--help") == 0)
        fputs(help_text, stdout);
    else if (g_strcmp0(argv[1], "--version") == 0)
        puts("instr-clang-scan-deps " INSTR_VERSION);
    else
        exec_scanner(argv + 1, &error);
    if (error)
        print_error("%s", error->message);
    return error ? EXIT_FAILURE : EXIT_SUCCESS;
}
