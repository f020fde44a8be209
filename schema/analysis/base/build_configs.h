/* The configs that the program was built with, from the site tables. Old stores have none. */
#ifndef INSTR_SCHEMA_ANALYSIS_BASE_BUILD_CONFIGS_H
#define INSTR_SCHEMA_ANALYSIS_BASE_BUILD_CONFIGS_H

#include "schema/reader/catalog.h"

/* Returns the first enabled hook of `kind` in `section`, or null. A null `section` matches
 * every section. */
const Instr__Hook *config_find_hook(const Instr__Config *config, const char *section,
                                    enum event_kind kind);
/* Whether the config, or any config of the catalog, enables `kind` or the wrapper library
 * that records it. */
bool config_has_event_kind(const Instr__Config *config, enum event_kind kind);
bool is_event_kind_configured(struct catalog *catalog, enum event_kind kind);
/* Whether `config` records function entries and exits as events, and does not only count them. */
bool config_has_call_events(const Instr__Config *config);
bool catalog_has_call_events(struct catalog *catalog);
/* Returns the function-entry filter that all configs with call events share, or "". */
const char *get_common_call_filter(struct catalog *catalog);

#endif
