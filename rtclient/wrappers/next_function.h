/* NEXT(name) is the definition that an exported wrapper passes its calls on to. A library includes
 * this once it has defined WRAPPED(X) as X(name) for each of them, and its constructor calls
 * find_next_functions before it redirects them. */
#ifndef INSTR_RTCLIENT_WRAPPERS_NEXT_FUNCTION_H
#define INSTR_RTCLIENT_WRAPPERS_NEXT_FUNCTION_H

#include "rtclient/wrappers/redirect.h"

#define DECLARE(name) static void *next_##name;
WRAPPED(DECLARE)

/* All at once, because later the lock of dl_iterate_phdr could deadlock with the program's. */
__attribute__((cold, noinline)) static void find_next_functions(void)
{
#define LOOKUP(function) {.name = #function, .destination = &next_##function},
    struct function_lookup lookups[] = {WRAPPED(LOOKUP)};
    find_functions(lookups, sizeof lookups / sizeof *lookups, LOOKUP_NEXT);
}

/* Another library's constructor may call a wrapper before this library's has run. */
#define NEXT(name)                                                                                 \
    ((typeof(&(name)))(__atomic_load_n(&next_##name, __ATOMIC_RELAXED)                             \
                           ?: (find_next_functions(), next_##name)))

#endif
