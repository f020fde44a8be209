/* The committed jobs of the runs, modules, processes and threads that are still being recorded. A
 * new store needs their rows before it can take any chunk of theirs. Writer thread only. */
#ifndef INSTR_COLLECTORD_PIPELINE_LIVE_ROWS_H
#define INSTR_COLLECTORD_PIPELINE_LIVE_ROWS_H

#include "collectord/pipeline/job.h"

struct live_rows *live_rows_new(void);
void live_rows_free(struct live_rows *rows);

/* Takes over all of `jobs`, which have been committed. */
void live_rows_add_jobs(struct live_rows *rows, GQueue *jobs);
/* Moves the retained jobs to the head of `jobs`, with gaps that count the events that went to the
 * previous store. */
void live_rows_replay(struct live_rows *rows, GQueue *jobs);
/* True if the row of `process` is written, and its end is not. */
bool live_rows_has_process(const struct live_rows *rows, const struct uuid *process);

#endif
