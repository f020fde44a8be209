/* The states of one thread in a timeline, as consecutive slices on a track beside its calls. */
#ifndef INSTR_CLI_EXPORT_STATE_TRACK_H
#define INSTR_CLI_EXPORT_STATE_TRACK_H

#include "cli/export/track_writer.h"

/* The track is added with its first slice. */
struct state_track *state_track_begin(struct track_writer *writer, const struct thread *thread);
/* Adds the part of `range` that is in `chunk` and in the writer's window, if the chunk has states.
 * Ranges must come in order. */
void state_track_add(struct state_track *track, const struct chunk *chunk, struct window range);
/* Writes the last slice, and frees `track`. */
void state_track_finish(struct state_track *track);

#endif
