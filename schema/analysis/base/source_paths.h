/* Resolves a source path that a user gives to one in the site tables. */
#ifndef INSTR_SCHEMA_ANALYSIS_BASE_SOURCE_PATHS_H
#define INSTR_SCHEMA_ANALYSIS_BASE_SOURCE_PATHS_H

#include "schema/reader/catalog.h"

/* Returns the best match for `given`, which the catalog owns. Fails if there is none or a tie. */
const char *find_recorded_path(struct catalog *catalog, const char *given, GError **error);

#endif
