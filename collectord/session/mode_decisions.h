/* Runs a process's mode policy (policy/mode_policy.h) on the summaries of its chunks, on whichever
 * threads make them, and queues the decisions for the loop thread. Thread-safe. */
#ifndef INSTR_COLLECTORD_SESSION_MODE_DECISIONS_H
#define INSTR_COLLECTORD_SESSION_MODE_DECISIONS_H

#include "collectord/pipeline/job.h"
#include "collectord/policy/mode_policy.h"

struct mode_decisions *mode_decisions_new(struct call_limits limits);
/* It is freed once all callbacks have been called too. */
void mode_decisions_unref(struct mode_decisions *decisions);
/* For one chunk of the process. */
struct chunk_callback mode_decisions_make_callback(struct mode_decisions *decisions);

/* Returns the struct mode_change that are queued, in order, or null. The caller frees them. */
GArray *mode_decisions_take_changes(struct mode_decisions *decisions);
/* Returns the sum of what mode_policy_add_chunk has returned since the last call. */
uint64_t mode_decisions_take_limited_calls(struct mode_decisions *decisions);
/* False while most events are not calls that the policy could make cheaper. */
bool mode_decisions_need_early_chunks(const struct mode_decisions *decisions);

/* As the functions of mode_policy.h. Resulting changes are queued. */
void mode_decisions_set_limits(struct mode_decisions *decisions, struct call_limits limits);
void mode_decisions_review(struct mode_decisions *decisions, uint64_t elapsed_ns);
void mode_decisions_mark_library(struct mode_decisions *decisions, uint64_t function);
void mode_decisions_pin(struct mode_decisions *decisions, uint64_t function);
void mode_decisions_unpin_all(struct mode_decisions *decisions);
void mode_decisions_adopt(struct mode_decisions *decisions, uint64_t function,
                          enum function_mode mode);
uint32_t mode_decisions_count_timed(struct mode_decisions *decisions, GHashTable *excluded);

#endif
