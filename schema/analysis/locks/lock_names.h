/* Names a lock by the global variable or the heap block that contains it. */
#ifndef INSTR_SCHEMA_ANALYSIS_LOCKS_LOCK_NAMES_H
#define INSTR_SCHEMA_ANALYSIS_LOCKS_LOCK_NAMES_H

#include "schema/analysis/memory/objects.h"

/* A lock or a condition variable. A reused heap address is another lock if its origin differs. */
struct lock_id {
    const struct process *process;
    uint64_t address;
    const struct origin *heap_origin; /* null unless it is in a recorded heap block */
};

/* Reads nothing until it is used. `selection` must outlive it. */
struct lock_names *lock_names_new(const struct selection *selection, struct catalog *catalog);
void lock_names_free(struct lock_names *names);
typedef struct lock_names LockNames;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LockNames, lock_names_free)

/* Identifies the lock that `thread` used at `time_ns`, which must not decrease between calls. The
 * result is valid while `names` is. */
struct lock_id lock_names_identify(struct lock_names *names, struct thread *thread,
                                   uint64_t address, uint64_t time_ns);
/* Returns one id for all locks of a global, and one, with address 0, for all from a heap origin. */
struct lock_id lock_names_get_site(struct lock_names *names, struct lock_id lock);

/* The caller frees these. Returns "queue" or "queue+40" for a lock in a global, else its address.
 */
char *format_lock_name(struct lock_names *names, struct lock_id lock);
/* As format_lock_name, but "0x5612f0 from queue.c:12" for a lock in a recorded heap block. */
char *format_lock_label(struct lock_names *names, struct lock_id lock);
/* Returns "in queue" for a lock in a global, "from queue.c:12" for one in a heap block, or null. */
char *format_lock_site(struct lock_names *names, struct lock_id lock);

#endif
