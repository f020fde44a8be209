/* Keeps events out of the reserve of the store's volume: its last 10% or 1 GiB, whichever is less.
 * Summaries may use most of the reserve. Writer thread only. */
#ifndef INSTR_COLLECTORD_PIPELINE_DISK_RESERVE_H
#define INSTR_COLLECTORD_PIPELINE_DISK_RESERVE_H

#include "collectord/pipeline/job.h"
#include "schema/store/volume.h"

struct disk_reserve {
    const char *path; /* of the store, for messages */
    struct volume_space space;
    char *message;          /* why events are only summarized; null while they are stored */
    uint64_t resume_bytes;  /* the free space at which they are stored again */
    GHashTable *gap_starts; /* struct uuid of a process -> start_ns of its open gap */
};

void disk_reserve_init(struct disk_reserve *reserve, const char *path);
void disk_reserve_clear(struct disk_reserve *reserve);

/* Call before the next two, with the volume's current `space`. */
void disk_reserve_update(struct disk_reserve *reserve, struct volume_space space);
/* Fails if there is no room for summaries either. */
bool disk_reserve_check_summaries(const struct disk_reserve *reserve, GError **error);
/* Removes the data of the chunks in `jobs` that do not fit, and inserts gaps for them. */
void disk_reserve_filter_jobs(struct disk_reserve *reserve, GQueue *jobs);

#endif
