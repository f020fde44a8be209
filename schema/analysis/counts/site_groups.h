/* Execution counts and floating-point operations of sites, summed by group. */
#ifndef INSTR_SCHEMA_ANALYSIS_COUNTS_SITE_GROUPS_H
#define INSTR_SCHEMA_ANALYSIS_COUNTS_SITE_GROUPS_H

#include "schema/reader/catalog.h"

/* Sites of different opportunities are never in one group. */
enum site_grouping { SITES_BY_FUNCTION, SITES_BY_LINE, SITES_BY_OPPORTUNITY };

struct site_group {
    /* The key. Members that the grouping does not use are null or 0. */
    const char *opportunity, *file;
    struct function *function;
    uint32_t line;

    uint64_t count, flops, sites;
};

/* Returns a set of struct site_group, for the sites that were reached. The caller frees it. */
GHashTable *count_site_groups(const struct selection *selection, struct catalog *catalog,
                              enum site_grouping grouping, uint64_t *total_flops);

#endif
