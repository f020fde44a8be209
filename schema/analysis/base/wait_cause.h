/* What a thread waited for. The lock analysis fills it in for the analyses of calls. */
#ifndef INSTR_SCHEMA_ANALYSIS_BASE_WAIT_CAUSE_H
#define INSTR_SCHEMA_ANALYSIS_BASE_WAIT_CAUSE_H

#include "schema/reader/trace.h"

enum awaited_kind { AWAITED_NOTHING, AWAITED_LOCK, AWAITED_CONDITION };

/* Equal strings are one pointer. */
struct wait_cause {
    enum awaited_kind kind;
    const char *lock; /* "cache+8", "0x5612f0 from queue.c:12" or "0x7ffc10"; null for several */
    const char *site; /* "in cache", "from queue.c:12", or null if unknown */
    /* The holder that is charged most, or the signaller: the innermost function outside system
     * headers, and its thread. Both are null if it is unknown. */
    const char *holder;
    const struct thread *holder_thread;
};

/* Whether both are for locks of one site, held by one function. */
static inline bool wait_cause_is_similar(const struct wait_cause *a, const struct wait_cause *b)
{
    return a->kind == b->kind && a->site == b->site && a->holder == b->holder;
}

static inline bool wait_cause_is_equal(const struct wait_cause *a, const struct wait_cause *b)
{
    return wait_cause_is_similar(a, b) && a->lock == b->lock &&
           a->holder_thread == b->holder_thread;
}

#endif
