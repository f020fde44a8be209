/* Assembles site tables from their parts, and caches each once for all processes that load it. */
#ifndef INSTR_COLLECTORD_SESSION_MODULES_H
#define INSTR_COLLECTORD_SESSION_MODULES_H

#include "collectord/session/state.h"

/* An empty collector.cached_modules. */
GHashTable *modules_new_cache(void);
bool modules_add_parts(struct process *process, const Instr__Modules *parts, GError **error);
/* Sets the disable bits and pins the timed functions of all of its modules. Returns how many
 * functions the last rule matches. */
uint64_t modules_apply_rules(struct process *process);
/* Lets the cache evict the modules of a process that is being freed. */
void modules_release(struct process *process);
void modules_expire_cache(struct collector *collector);

#endif
