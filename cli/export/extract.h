#ifndef INSTR_CLI_EXPORT_EXTRACT_H
#define INSTR_CLI_EXPORT_EXTRACT_H

#include "schema/reader/selection.h"

/* Copies the selection's processes, threads and window into an empty store, in the caller's
 * transaction. They keep their user-visible ids. Returns the number of events. */
uint64_t extract_selection(const struct selection *selection, struct store *target);

#endif
