/* The calls of one thread in a timeline, as nested slices. */
#ifndef INSTR_CLI_EXPORT_CALL_TRACKS_H
#define INSTR_CLI_EXPORT_CALL_TRACKS_H

#include "cli/export/annotation_tracks.h"
#include "schema/reader/scan.h"

/* Adds the calls, annotations and states in `refs`, which holds one thread's chunks in order.
 * `chunks_before` and `all_chunks` are counts for report_progress. */
void add_thread_tracks(struct track_writer *writer, struct annotation_tracks *annotations,
                       const GArray *refs, size_t chunks_before, size_t all_chunks);

#endif
