/* Passes planned sites to the sink. */
#ifndef INSTR_PASS_CORE_REWRITE_H
#define INSTR_PASS_CORE_REWRITE_H

#include "pass/opportunities/site.h"

/* Emits a site that site_select accepted, at `site->before` if that is set. */
void rewrite_site(const struct site *site);
void rewrite_plan(struct function_state *state, const GArray *plan);

#endif
