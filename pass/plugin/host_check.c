/* Stops a clang or opt of another LLVM version as it loads the plugin. It would otherwise crash, or
 * blame an unknown option or a "plugin API version". */
#include <dlfcn.h>
#include <errno.h>
#include <glib.h>
#include <llvm-c/Core.h>
#include <llvm/Config/llvm-config.h>
#include <stdio.h>
#include <unistd.h>

/* The major LLVM version of the loaded library at `path`, or 0 if it is unknown. */
static unsigned get_major_version(const char *path)
{
    void *library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    typeof(&LLVMGetVersion) get_version = library ? dlsym(library, "LLVMGetVersion") : NULL;
    unsigned major = 0;
    if (get_version)
        get_version(&major, NULL, NULL);
    if (library)
        dlclose(library);
    /* Before version 16, only the file's name has it. */
    const char *name = strstr(path, "libLLVM-");
    return major || !name ? major : g_ascii_strtoull(name + strlen("libLLVM-"), NULL, 10);
}

/* Runs before the plugin's options register themselves. A host's own LLVM was loaded before the
 * plugin's, so it is the first to define any of LLVM's names. */
__attribute__((constructor(101))) static void check_host(void)
{
    Dl_info host;
    if (!dladdr(dlsym(RTLD_DEFAULT, "LLVMContextCreate"), &host))
        return;
    unsigned major = get_major_version(host.dli_fname);
    if (!major || major == LLVM_VERSION_MAJOR)
        return;
    fprintf(stderr,
            "instr: error: %s is of LLVM %u, but the plugin is for LLVM %d; use version %d, or "
            "build instr for another with -DINSTR_LLVM_VERSION\n",
            program_invocation_short_name, major, LLVM_VERSION_MAJOR, LLVM_VERSION_MAJOR);
    _exit(EXIT_FAILURE);
}
