/* Lock waits in a timeline: slices on a track beside each thread's calls, and an arrow from the
 * release that ended each. */
#ifndef INSTR_CLI_EXPORT_LOCK_TRACKS_H
#define INSTR_CLI_EXPORT_LOCK_TRACKS_H

#include "cli/export/track_writer.h"

void add_lock_tracks(struct track_writer *writer);

#endif
