/* From the loop thread to the disk. Chunks are summarized and compressed by the workers; one
 * more thread writes all jobs in the order they came, several to a transaction. Whatever is stored
 * is thus a prefix of what was submitted, however the collector dies. Call from the loop thread
 * only. */
#ifndef INSTR_COLLECTORD_PIPELINE_PIPELINE_H
#define INSTR_COLLECTORD_PIPELINE_PIPELINE_H

#include "collectord/pipeline/job.h"
#include "collectord/pipeline/workers.h"
#include "schema/store/retention.h"

struct pipeline_settings {
    struct retention retention;
    uint64_t flight_ns, flight_bytes; /* limits of the flight recorder; none if flight_ns is 0 */
    bool has_admission_control;       /* the caller limits its input by pipeline_has_capacity */
};

/* Uses `store` and `workers` until it is freed. */
struct pipeline *pipeline_new(struct store *store, struct pipeline_settings settings,
                              struct workers *workers);
/* Flushes first. */
void pipeline_free(struct pipeline *pipeline);

/* Counts the bytes that one process has in the queue. Its jobs keep it alive. */
struct queue_account *queue_account_new(void);
void queue_account_unref(struct queue_account *account);
/* Returns false while `account` exceeds its share of the queue. */
bool pipeline_has_capacity(const struct pipeline *pipeline, const struct queue_account *account);

/* Takes over what `job` points to, and adds it to `job.account` unless that is null. Blocks while
 * the queue is full, which makes all clients wait. */
void pipeline_submit(struct pipeline *pipeline, struct job job);
/* Returns the number of jobs submitted so far. */
uint64_t pipeline_get_job_count(const struct pipeline *pipeline);
/* Returns true once the first `job_count` jobs have been written, or have failed to be. */
bool pipeline_has_completed(const struct pipeline *pipeline, uint64_t job_count);
/* Has all submitted jobs committed without delay, and returns their number. */
uint64_t pipeline_request_flush(struct pipeline *pipeline);
/* Requests a flush, and waits for it. */
void pipeline_flush(struct pipeline *pipeline);

/* False while another file is at the path of the store. */
bool pipeline_has_store(const struct pipeline *pipeline);

struct pipeline_status {
    uint64_t stored, lost; /* events that were written, or summarized, and that could not be */
    uint64_t flight_bytes;
    char *error; /* why events are not being stored, or null; the caller frees it */
};
struct pipeline_status pipeline_get_status(struct pipeline *pipeline);

#endif
