/* Decodes batches on the workers: those of one traced thread in order and one at a time, and those
 * of different threads in parallel. Call from the loop thread only. */
#ifndef INSTR_COLLECTORD_PIPELINE_DECODE_QUEUE_H
#define INSTR_COLLECTORD_PIPELINE_DECODE_QUEUE_H

#include "collectord/decode/decoder.h"
#include "collectord/pipeline/workers.h"

/* What all queues share: the workers, a mutex, and a limit on memory. */
struct decode_scheduler *decode_scheduler_new(struct workers *workers);
/* All queues must be empty. */
void decode_scheduler_free(struct decode_scheduler *scheduler);

/* The queues of one process. Initialize `scheduler` and zero the rest. */
struct decode_group {
    struct decode_scheduler *scheduler;
    size_t queued_bytes;
};

/* The batches of one thread that are not yet decoded. Initialize the two pointers and zero the
 * rest. An empty queue needs no cleanup. */
struct decode_queue {
    struct decode_group *group;
    struct thread_decoder *decoder;
    GQueue batches;
    size_t queued_bytes;
};

/* Takes over `allocation`, a block from malloc that holds `batch.records`; and `samples`, struct
 * buffer_sample to add before the batch, or null. Blocks while all queues together are full, which
 * makes the clients wait. Until the queue is empty again, any thread may be using its decoder. */
void decode_queue_push(struct decode_queue *queue, struct batch batch, void *allocation,
                       GArray *samples);
void decode_queue_wait_until_empty(struct decode_queue *queue);
/* Passes `samples`, as above, to the decoder at once. The queue must be empty. */
void decode_queue_add_samples(struct decode_queue *queue, GArray *samples);

bool decode_group_is_empty(const struct decode_group *group);
/* Returns false while `group` exceeds its share of the limit on all queues. */
bool decode_group_has_capacity(const struct decode_group *group);
void decode_group_wait_until_empty(struct decode_group *group);

#endif
