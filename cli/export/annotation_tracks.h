/* The markers, spans and counters of instr.h in a timeline, for one process. */
#ifndef INSTR_CLI_EXPORT_ANNOTATION_TRACKS_H
#define INSTR_CLI_EXPORT_ANNOTATION_TRACKS_H

#include "cli/export/track_writer.h"

struct annotation_tracks *annotation_tracks_new(struct track_writer *writer);
void annotation_tracks_free(struct annotation_tracks *tracks);
typedef struct annotation_tracks AnnotationTracks;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AnnotationTracks, annotation_tracks_free)

struct annotation_event {
    const struct thread *thread;
    const struct site *site;
    const uint64_t *words;
    uint64_t time_ns;
    struct track_stack *calls; /* a marker goes here, inside `call_depth` slices */
    uint32_t call_depth;
};

void annotation_tracks_add(struct annotation_tracks *tracks, const struct annotation_event *event);
/* Ends the open spans at `time_ns`. Call it before the events of another thread. */
void annotation_tracks_end_thread(struct annotation_tracks *tracks, uint64_t time_ns);

#endif
