/* Decides whether a query reads events or interval summaries. */
#ifndef INSTR_SCHEMA_READER_SUMMARY_NEED_H
#define INSTR_SCHEMA_READER_SUMMARY_NEED_H

#include "schema/format/interval_summary.h"
#include "schema/reader/scan.h"

/* True if `selection` lacks events that a collector has received: chunks are not stored, or a
 * summary of `kind` overlaps a gap whose events could not be written or were not extracted. */
bool needs_interval_summaries(const struct selection *selection, enum interval_kind kind);

#endif
