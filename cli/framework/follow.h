/* Polls the selected runs while they are recorded, for --follow.
 *
 *     g_autoptr(Follower) follower = follower_new(query);
 *     do {
 *         g_autoptr(GArray) refs = follower_list_new_chunks(follower, error);
 *         ...
 *     } while (follower_wait(follower, FOLLOW_POLL_MS)); */
#ifndef INSTR_CLI_FRAMEWORK_FOLLOW_H
#define INSTR_CLI_FRAMEWORK_FOLLOW_H

#include "cli/framework/query.h"

enum { FOLLOW_POLL_MS = 100 };

struct follower *follower_new(struct query *query);
/* Also restores the signal handlers that follower_wait replaced. */
void follower_free(struct follower *follower);
typedef struct follower Follower;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Follower, follower_free)

/* Replaces query->selection with one that also has the processes and threads that have started
 * since. Fails if reading a store has failed. */
bool follower_refresh_selection(struct follower *follower, GError **error);
/* Refreshes the selection, and returns the struct chunk_ref that were stored since the previous
 * call; the first call returns all. The caller frees the array. Returns null on failure. */
GArray *follower_list_new_chunks(struct follower *follower, GError **error);

/* Prints new notes, flushes the query's table or output, and sleeps for `timeout_ms`. Returns false
 * if the runs had ended before the last refresh, if the output is closed, or after SIGINT or
 * SIGTERM. From the first sleep on, the first such signal does not end the process. */
bool follower_wait(struct follower *follower, int timeout_ms);
/* Whether SIGINT or SIGTERM has arrived, so that a long scan can stop. */
bool is_follow_interrupted(void);

#endif
