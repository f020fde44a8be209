/* How often each site was reached, from the summaries alone. */
#ifndef INSTR_SCHEMA_ANALYSIS_COUNTS_SITE_COUNTS_H
#define INSTR_SCHEMA_ANALYSIS_COUNTS_SITE_COUNTS_H

#include "schema/reader/site.h"

struct counted_site {
    struct site site;
    struct function *owner; /* the function whose machine code contains the site */
    uint64_t count;
};

/* Visits, module by module, every site that is in a selected function or was inlined from one, even
 * if its count is 0. An operation with both a pre and a post site is visited once. */
void for_each_counted_site(const struct selection *selection, struct catalog *catalog,
                           void (*visit)(const struct counted_site *, void *data), void *data);

/* Returns the value of the constant field `name`. The result's `field` is null if the site has no
 * such constant. */
struct value site_get_constant(const struct site *site, enum event_field id);

#endif
