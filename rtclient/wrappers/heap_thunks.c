/* Thunks of the C functions. The references are weak, because no allocator defines all of them. */
#include "rtclient/wrappers/heap_thunks.h"

#define DEFINE_WEAK_THUNK(name, ...) DEFINE_THUNK(name, __attribute__((weak)))
LIBC_FUNCTIONS(DEFINE_WEAK_THUNK)
EXTENSION_FUNCTIONS(DEFINE_WEAK_THUNK)

static void register_thunks(void)
{
    __instr_heap_register_thunks();
}

/* Runs before the constructors of shared libraries, which may allocate. */
__attribute__((used,
               section(".preinit_array"))) static void (*preinit_hook)(void) = register_thunks;

/* Runs after the executable's other constructors, because this object is linked last. */
__attribute__((constructor)) static void finish_startup(void)
{
    __instr_heap_finish_startup();
}
