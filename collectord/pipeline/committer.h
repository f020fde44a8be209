/* Commits transactions to the store, and handles what can go wrong with it: a disk that is nearly
 * or wholly full, a failed write, and a file that was deleted or replaced. Writer thread only. */
#ifndef INSTR_COLLECTORD_PIPELINE_COMMITTER_H
#define INSTR_COLLECTORD_PIPELINE_COMMITTER_H

#include "collectord/pipeline/transaction.h"

/* Uses `store` until it is freed, and may leave it disconnected between calls. */
struct committer *committer_new(struct store *store);
void committer_free(struct committer *committer);

struct commit_result {
    uint64_t stored_events, lost_events; /* summarized events count as stored */
    bool has_failed;
    bool has_new_connection; /* which lacks the settings of the previous one */
    bool is_in_reserve;      /* see disk_reserve.h */
};

/* Call several times a second, even if `transaction` is empty. What could not be written stays in
 * it, compacted as by backlog_compact. */
struct commit_result committer_commit(struct committer *committer, struct transaction *transaction);
/* Why events are not being stored, or null. Valid until the next commit. */
const char *committer_get_error(const struct committer *committer);

#endif
