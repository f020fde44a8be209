/* Finds the functions that a user names. */
#ifndef INSTR_SCHEMA_ANALYSIS_BASE_FUNCTION_PATTERNS_H
#define INSTR_SCHEMA_ANALYSIS_BASE_FUNCTION_PATTERNS_H

#include "schema/reader/catalog.h"

/* Adds to `keys` the key of each function that matches `pattern` best (function_match.h) or has it
 * as its label. If there is none, fails with the most similar names. Leaves out the matches that
 * are in trace.excluded_functions, unless all are: then removes them from that set. */
bool find_functions(struct trace *trace, struct catalog *catalog, const char *pattern,
                    GHashTable *keys, GError **error);

/* Adds the functions that `pattern` matches, as for find_functions, to trace.excluded_functions. If
 * there is none, adds a note. */
void exclude_functions(struct trace *trace, struct catalog *catalog, const char *pattern);

/* The Levenshtein distance of `a` and `b`, ignoring ASCII case. */
size_t compute_edit_distance(const char *a, const char *b);

#endif
