/* Merges the rows of threads, processes and summaries whose chunks have been deleted. No count
 * changes, and runs marked `keep` are skipped. Call inside a transaction. */
#ifndef INSTR_SCHEMA_STORE_COMPACTION_H
#define INSTR_SCHEMA_STORE_COMPACTION_H

#include "schema/store/summary_rows.h"

/* The `command` of the aggregate process that replaces merged ones. Its pid is 0. */
#define MERGED_PROCESSES_COMMAND "(earlier processes)"

/* Merges the latest fine buckets of the thread of `latest` into ones that grow with their age, up
 * to the limits of a bucket that has chunks. So it also applies to stored chunks and to kept runs.
 */
void merge_recent_buckets(struct store *store, const struct summary_row *latest);
/* Merges buckets that have no chunks into ones that grow with their age. */
void merge_old_buckets(struct store *store, uint64_t now_ns);
/* Gives up the resolution of time windows for space: merges all fine buckets as far as
 * merge_recent_buckets ever would, and old buckets further than merge_old_buckets. */
void merge_fine_buckets(struct store *store, uint64_t now_ns);
/* Deletes the threads that ended before `before_ns`, except each process's first, and gives their
 * buckets to the process. merge_old_buckets and merge_fine_buckets then merge those by time. With
 * `before_ns` INT64_MAX, they are merged into one at once. */
void merge_ended_threads(struct store *store, uint64_t before_ns);
/* Merges the processes that have ended, except each run's first, into one aggregate process per
 * run. */
void merge_ended_processes(struct store *store);
/* Removes the thread states from the summaries of `run`. Cheap if that has been done. */
void drop_thread_states(struct store *store, int64_t run);

#endif
