/* Routes an executable's calls of its statically linked allocator to libinstr_heap. The linker
 * binds those calls directly, so they cannot be interposed or redirected. instr-cc instead links
 * with --wrap=NAME and libinstr_heap_thunks.a, whose __wrap_NAME calls libinstr_heap's
 * __instr_heap_NAME with the allocator's function. */
#ifndef INSTR_RTCLIENT_WRAPPERS_HEAP_THUNKS_H
#define INSTR_RTCLIENT_WRAPPERS_HEAP_THUNKS_H

#include "proto/heap_functions.h"
#include "rtclient/base/attributes.h"

#include <stdint.h>

/* Each allocator function takes at most five integers or pointers. */
typedef uintptr_t word;
typedef word allocator_function(word, word, word, word, word);

#define ALLOCATOR_FUNCTIONS(X) LIBC_FUNCTIONS(X) OPERATOR_FUNCTIONS(X) EXTENSION_FUNCTIONS(X)

#define DECLARE_THUNK_TARGET(name, ...)                                                            \
    EXPORT word __instr_heap_##name(word a, word b, word c, word d, word e,                        \
                                    allocator_function *original);
ALLOCATOR_FUNCTIONS(DECLARE_THUNK_TARGET)

/* Declares that the executable's calls of its allocator go through thunks. */
EXPORT void __instr_heap_register_thunks(void);
/* Until this call, blocks are reported only if an instrumented function is on the stack. That
 * excludes those of the allocator's own constructors. */
EXPORT void __instr_heap_finish_startup(void);

/* `attributes` apply to the reference to the allocator's function. */
#define DEFINE_THUNK(name, attributes)                                                             \
    attributes allocator_function __real_##name;                                                   \
    word __wrap_##name(word a, word b, word c, word d, word e)                                     \
    {                                                                                              \
        return __instr_heap_##name(a, b, c, d, e, __real_##name);                                  \
    }

#endif
