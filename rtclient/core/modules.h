/* The registry of instrumented modules, which numbers their sites and sends their site tables. */
#ifndef INSTR_RTCLIENT_CORE_MODULES_H
#define INSTR_RTCLIENT_CORE_MODULES_H

#include "proto/abi.h"

/* Registers the modules whose constructors have run since the lock was last taken. */
void modules_register_pending(void);
/* Returns true once `module->first_site` is set, so that records may refer to its sites. */
bool module_register(struct instr_module *module);
/* Returns the number of the first site of `module`, or 0 if it has none. Counters may use it before
 * module_register returns true. */
uint32_t module_get_first_site(const struct instr_module *module);
/* Returns the mode word of a site number; null if it has none, or its module is unloaded. */
_Atomic uint64_t *modules_find_mode_word(uint32_t site_number);
/* Returns the number of site `index` of a module whose table has `table_hash`, or 0 if there is
 * none. Among such modules, it prefers the one that has `preferred_site`. */
uint32_t modules_find_site(uint64_t table_hash, uint32_t index, uint32_t preferred_site);
/* Returns the lowest site number that is not assigned yet. */
uint32_t modules_get_next_site(void);
/* Makes modules_send_tables start over, for a new connection. */
void modules_mark_unsent(void);
/* Returns true if the collector has the site tables of all loaded modules. */
bool modules_send_tables(void);

#endif
