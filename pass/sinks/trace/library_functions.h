/* The blocking and I/O functions of libc and of the C++ libraries, whose calls are frames. */
#ifndef INSTR_PASS_SINKS_TRACE_LIBRARY_FUNCTIONS_H
#define INSTR_PASS_SINKS_TRACE_LIBRARY_FUNCTIONS_H

#include <glib.h>

/* Returns a table for find_library_function. The caller frees it. */
GHashTable *index_library_functions(void);
/* Returns the static name under which calls of `symbol` are shown, such as "pread" for
 * "__pread64_chk", or NULL if it is not such a function. */
const char *find_library_function(GHashTable *index, const char *symbol);

#endif
