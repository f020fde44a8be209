/* Selects and numbers the sites that the round's configs enable. */
#ifndef INSTR_PASS_CORE_PLAN_H
#define INSTR_PASS_CORE_PLAN_H

#include "pass/opportunities/site.h"

/* Returns whether to instrument `site`, and sets its `config`, `hook`, `arguments` and ids.
 * `shared_id` holds the id that the site shares with others, such as pre with post; 0 until one is
 * allocated. */
bool site_select(struct site *site, int32_t *shared_id);
/* Returns the function's selected sites in the order of their ids, pre before post. Changes no IR.
 * The caller frees the array. */
GArray *plan_function(struct pass *pass, struct function_state *state);

#endif
