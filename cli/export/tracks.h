/* Writes a selection as a timeline: the tracks of each process and thread. */
#ifndef INSTR_CLI_EXPORT_TRACKS_H
#define INSTR_CLI_EXPORT_TRACKS_H

#include "cli/export/track_format.h"
#include "cli/framework/query.h"

/* Times count from the query's origin. Returns the number of items written. */
uint64_t write_tracks(struct query *query, const struct track_format *format);

#endif
