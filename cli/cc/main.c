/* instr-cc and instr-c++: executes clang with the plugin and the runtime, or prints those flags. */
#include "cli/cc/flags.h"
#include "cli/cc/runtime_scan.h"
#include "cli/cc/static_allocator.h"
#include "common/error.h"

#include <errno.h>
#include <locale.h>
#include <stdio.h>
#include <unistd.h>

/* Quotes only flags with special characters, so that $(...) works if no path has a space. */
static void print_flags(const struct request *request)
{
    static const char plain[] = G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "+,-./:=@_";
    g_auto(GStrv) flags = build_flags(request, request->options.printed_steps);
    for (char **flag = flags; *flag; flag++) {
        g_autofree char *quoted = (*flag)[strspn(*flag, plain)] ? g_shell_quote(*flag) : NULL;
        printf("%s%c", quoted ? quoted : *flag, flag[1] ? ' ' : '\n');
    }
}

/* Our flags go first: wrappers must come before any allocator or libc that the user names. An
 * allocator in an archive is the exception. */
static GStrv build_clang_command(const struct request *request)
{
    g_autoptr(GStrvBuilder) command = g_strv_builder_new();
    g_strv_builder_add(command, request->options.clang);
    g_auto(GStrv) allocator_flags = get_static_allocator_flags(request);
    if (request->job.lacks_libc && !request->options.hooks) {
        print_error("warning: a static program that libc does not start cannot be traced: sources "
                    "named here are not instrumented, and instrumented objects will not link");
    } else {
        g_auto(GStrv) flags = build_flags(
            request, STEP_COMPILE | (request->job.links && !allocator_flags ? STEP_LINK : 0));
        g_strv_builder_addv(command, (const char **)flags);
    }
    g_strv_builder_addv(command, (const char **)request->options.arguments);
    if (allocator_flags) {
        g_auto(GStrv) link_flags = build_flags(request, STEP_LINK);
        g_strv_builder_addv(command, (const char **)allocator_flags);
        g_strv_builder_addv(command, (const char **)link_flags);
    }
    g_auto(GStrv) words = g_strv_builder_end(command);
    if (request->options.hooks && request->job.source_count > 1 && !request->job.has_stream_input)
        return insert_runtime_function_flags(words);
    return g_steal_pointer(&words);
}

/* clang's version comes first, because build systems take the first that they find. */
static bool print_version(const struct options *options, GError **error)
{
    int status;
    if (!g_spawn_sync(NULL, (char *[]){options->clang, "--version", NULL}, NULL,
                      G_SPAWN_SEARCH_PATH, NULL, NULL, NULL, NULL, &status, error))
        return false;
    printf("%s " INSTR_VERSION "\n", program_invocation_short_name);
    return g_spawn_check_wait_status(status, error);
}

static bool run_request(struct request *request, GError **error)
{
    struct options *options = &request->options;
    request->job = clang_job_parse(options->expanded);
    if (request->job.prints_version)
        return print_version(options, error);
    if (options->help || request->job.prints_help)
        fputs(options->help_text, stdout);
    if (options->help)
        return true;
    if (!configs_load(&request->configs, options, error))
        return false;
    if (options->printed_steps) {
        print_flags(request);
        return true;
    }
    g_auto(GStrv) command = build_clang_command(request);
    fflush(stdout);
    execvp(command[0], command);
    return fail(error, "cannot run %s: %s", command[0], g_strerror(errno));
}

int main(int, char **argv)
{
    setlocale(LC_CTYPE, "");
    g_autoptr(GError) error = NULL;
    struct request request = {};
    if (options_parse(&request.options, argv, &error) && run_request(&request, &error) &&
        fflush(stdout))
        fail(&error, "cannot write to standard output: %s", g_strerror(errno));
    if (error)
        print_error("%s", error->message);
    configs_clear(&request.configs);
    clang_job_clear(&request.job);
    options_clear(&request.options);
    return error ? EXIT_FAILURE : EXIT_SUCCESS;
}
