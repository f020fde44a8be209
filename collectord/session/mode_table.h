/* The modes of one process's functions, and their form in its shared header: an entry for each site
 * that has ever left timed mode, indexed by the site's short tag (proto/site_modes.h). A process
 * whose functions are all timed costs no memory here. */
#ifndef INSTR_COLLECTORD_SESSION_MODE_TABLE_H
#define INSTR_COLLECTORD_SESSION_MODE_TABLE_H

#include "collectord/decode/decoder.h"
#include "collectord/policy/mode_policy.h"
#include "proto/site_modes.h"

/* With `random`, for tests, each site of an untimed function gets a random mode other than counted.
 * Both arguments must outlive the table. */
struct mode_table *mode_table_new(const struct module_map *modules, GRand *random);
void mode_table_free(struct mode_table *table);

/* Uses `shared` from now on: writes all entries to it, and takes over any more that an earlier
 * collector has written. Every short tag is added to `decoder` before the process can use it. */
void mode_table_attach(struct mode_table *table, struct site_mode_table *shared,
                       struct process_decoder *decoder);
/* Once their modules are in the map: appends a struct mode_change to `changes` for each function of
 * the entries that were taken over. The caller must pass those to mode_table_set. */
void mode_table_adopt(struct mode_table *table, GArray *changes);
/* Gives the sites of `module`, which was just added to the map, the modes of their functions. */
void mode_table_add_module(struct mode_table *table, const struct loaded_module *module);

/* Sets the mode of the function `key`. False, with nothing changed, if too few short tags are left
 * or the function records values. */
bool mode_table_set(struct mode_table *table, uint64_t key, enum function_mode mode);
/* Has the runtime apply the entries, and time a few calls of each untimed function. */
void mode_table_publish(struct mode_table *table);

/* The keys of all functions that have modes, as uint64_t. Valid until a module is added. */
const GArray *mode_table_get_functions(struct mode_table *table);
uint32_t mode_table_get_untimed_count(const struct mode_table *table);
uint32_t mode_table_get_tag_count(const struct mode_table *table);
/* Whether an entry site of the site table `hash` may ever have been counted. */
bool mode_table_has_counted_sites(const struct mode_table *table, uint64_t hash);

#endif
