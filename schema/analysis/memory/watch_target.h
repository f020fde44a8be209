/* The address ranges that `watch` reports on. */
#ifndef INSTR_SCHEMA_ANALYSIS_MEMORY_WATCH_TARGET_H
#define INSTR_SCHEMA_ANALYSIS_MEMORY_WATCH_TARGET_H

#include "schema/analysis/memory/globals.h"

struct range {
    uint64_t start, size;
};

static inline bool has_range_overlap(struct range a, struct range b)
{
    return a.start - b.start < b.size || b.start - a.start < a.size;
}

struct target {
    GHashTable *ranges; /* process -> array of struct range; none if it lacks the variable */
    bool is_global;
};

/* `text` is an address, a global's name, or that and "+OFFSET". A `size` of 0 is the whole of a
 * global, and otherwise one byte. */
bool target_parse(struct target *target, const char *text, uint64_t size,
                  const struct selection *selection, struct globals *globals, GError **error);
void target_clear(struct target *target);
typedef struct target Target;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Target, target_clear)

#endif
