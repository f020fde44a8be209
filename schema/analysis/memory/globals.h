/* The addresses of global variables, as recorded when their modules were loaded. */
#ifndef INSTR_SCHEMA_ANALYSIS_MEMORY_GLOBALS_H
#define INSTR_SCHEMA_ANALYSIS_MEMORY_GLOBALS_H

#include "schema/analysis/memory/memory_site.h"

struct global {
    const struct process *process;
    uint64_t address, size;
    const char *symbol;
    struct source_location location;
};

/* Reads the globals of all runs in `memory_sites->selection`. */
struct globals *globals_read(struct memory_sites *memory_sites);
void globals_free(struct globals *globals);
typedef struct globals Globals;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Globals, globals_free)

/* Returns the struct global of `process`, sorted by address. Processes that are related by fork
 * record a module only once, so they share one array. */
const GArray *globals_get_list(struct globals *globals, const struct process *process);
/* Returns the global that contains `address`, or null. */
const struct global *globals_find(struct globals *globals, const struct process *process,
                                  uint64_t address);

#endif
