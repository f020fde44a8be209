/* The flight recorder: passes summaries on to the store, and retains recent chunks in memory until
 * a snapshot needs them. Writer thread only. */
#ifndef INSTR_COLLECTORD_PIPELINE_FLIGHT_RECORDER_H
#define INSTR_COLLECTORD_PIPELINE_FLIGHT_RECORDER_H

#include "collectord/pipeline/job.h"

struct flight_recorder *flight_recorder_new(uint64_t window_ns, uint64_t max_bytes);
void flight_recorder_free(struct flight_recorder *recorder);

/* Takes each job in order, and appends to `output` what is to be written. */
void flight_recorder_filter_job(struct flight_recorder *recorder, struct job *job, GQueue *output);
/* Frees the chunks that are too old for any snapshot; with `expires_all`, all chunks. */
void flight_recorder_expire(struct flight_recorder *recorder, bool expires_all);
uint64_t flight_recorder_get_bytes(const struct flight_recorder *recorder);

#endif
