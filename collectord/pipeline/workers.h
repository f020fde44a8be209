/* The pool of threads that decode batches and encode chunks. Call from the loop thread only.
 *
 * With few cores, a second busy thread would take the traced program's core, and every hand-over
 * would cost a wake-up. So tasks are then deferred: the loop thread runs them between its polls,
 * and the pool gets them only when a backlog builds up. */
#ifndef INSTR_COLLECTORD_PIPELINE_WORKERS_H
#define INSTR_COLLECTORD_PIPELINE_WORKERS_H

#include <glib.h>

/* Called about ten times a second while the loop thread waits for threads that are working. */
struct progress_callback {
    void (*function)(void *context);
    void *context;
};

struct task {
    /* Does a few milliseconds of work at most. Returns true to be called again, on any thread. */
    bool (*run_step)(void *context, void *data);
    void *context, *data;
};

struct workers *workers_new(unsigned core_count, struct progress_callback on_progress);
/* All tasks must have done their last step. */
void workers_free(struct workers *workers);

void workers_submit(struct workers *workers, struct task task);
bool workers_have_deferred_tasks(const struct workers *workers);
/* Runs one step of the oldest deferred task, if there is one. */
void workers_run_deferred_step(struct workers *workers);
/* Gives all deferred tasks to the pool. */
void workers_dispatch_deferred(struct workers *workers);

/* Like g_cond_wait, for a `condition` that depends on tasks: runs a deferred step, if there is one,
 * in place of waiting. May return before `condition` is signalled. */
void workers_wait_for_progress(struct workers *workers, GCond *condition, GMutex *mutex);

#endif
