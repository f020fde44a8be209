/* Chooses the insertion point of a site's code. */
#ifndef INSTR_PASS_CORE_SITE_PLACEMENT_H
#define INSTR_PASS_CORE_SITE_PLACEMENT_H

#include "pass/opportunities/site.h"

/* Returns the reason that `site` has no insertion point, or NULL. */
const char *check_insertion_point(const struct site *site);
LLVMValueRef make_insertion_point(const struct site *site);

#endif
