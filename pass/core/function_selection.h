/* In a trace, the functions that a user's config selects also limit the presets beside it. */
#ifndef INSTR_PASS_CORE_FUNCTION_SELECTION_H
#define INSTR_PASS_CORE_FUNCTION_SELECTION_H

#include "pass/opportunities/site.h"

/* Whether `site->config` is a preset, and a user's config skips the site's function. `index` is the
 * index of the site's opportunity in the table. */
bool is_deselected(const struct site *site, ptrdiff_t index);

#endif
