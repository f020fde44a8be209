/* In a static executable, libc calls memcpy, strlen, sbrk and others before it has set up
 * thread-local storage, and the program may define and instrument those. So instr-cc links with
 * --wrap=__libc_start_main, and they run on temporary storage, unrecorded, as in an ifunc resolver.
 *
 * This runs before a static PIE is relocated, so every reference must be relative. */
#include "rtclient/stubs/static_startup.h"

typedef int start_function(void *main, int argc, char **argv, void *init, void *fini,
                           void *loader_fini, void *stack_end);

__attribute__((visibility("hidden"))) start_function __real___libc_start_main,
    __wrap___libc_start_main;

int __wrap___libc_start_main(void *main, int argc, char **argv, void *init, void *fini,
                             void *loader_fini, void *stack_end)
{
    __instr_startup_enter();
    return __real___libc_start_main(main, argc, argv, init, fini, loader_fini, stack_end);
}

__attribute__((constructor)) static void release_startup_storage(void)
{
    __instr_startup_leave();
}
