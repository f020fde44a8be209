/* Pausing processes, and the rules (collector.h) that disable their functions or keep them timed.
 */
#ifndef INSTR_COLLECTORD_SESSION_RECORDING_RULES_H
#define INSTR_COLLECTORD_SESSION_RECORDING_RULES_H

#include "collectord/session/state.h"

void process_set_paused(struct process *process, bool is_paused);
/* Stores the gap of a pause that began before the first record, if that pause is over or the
 * process `is_ending`. The decoder stores all other pauses. */
void process_check_initial_pause(struct process *process, bool is_ending);

/* `rules` may be null. */
GArray *rules_copy(const GArray *rules);
void rules_add(GArray *rules, struct rule rule);
/* Returns the initial value of collector->unmatched_patterns, which borrows from `settings`. */
GArray *rules_list_option_patterns(const struct collector_settings *settings);
/* Removes the patterns that match a function of `module` from collector->unmatched_patterns. */
void rules_note_matched_patterns(struct collector *collector, const struct module *module);
/* Sets the disable bits of `module`, whose site table is `packed_table`, and pins its disabled and
 * its timed functions. Adds the keys of the functions that the last rule matches to
 * `matched_functions`, unless that is null. */
void rules_apply(struct process *process, const struct loaded_module *module, GBytes *packed_table,
                 GHashTable *matched_functions);
/* Rebuilds process->disabled_functions from the disable bits. */
void rules_reload_disabled(struct process *process);
/* Pops the open calls of disabled functions, and extends their gap to `time_ns`. All records up to
 * that time must have been decoded. */
void rules_record_disabled(struct process *process, uint64_t time_ns);

#endif
