/* Shadow memory: one word, initially 0, for each cache line of each process. Pages are allocated on
 * first use. */
#ifndef INSTR_SCHEMA_ANALYSIS_MEMORY_SHADOW_H
#define INSTR_SCHEMA_ANALYSIS_MEMORY_SHADOW_H

#include "schema/reader/trace.h"

enum { SHADOW_PAGE_LINES = 64, SHADOW_RECENT_PAGES = 4096 };

struct shadow_page {
    const struct process *process;
    uint64_t number;
    uint32_t words[SHADOW_PAGE_LINES];
};

struct shadow {
    GHashTable *pages; /* a set */
    struct shadow_page *recent[SHADOW_RECENT_PAGES];
};

struct shadow *shadow_new(void);
void shadow_free(struct shadow *shadow);
typedef struct shadow Shadow;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Shadow, shadow_free)

struct shadow_page *shadow_get_page(struct shadow *shadow, const struct process *process,
                                    uint64_t number);

static inline uint32_t *shadow_get_word(struct shadow *shadow, const struct process *process,
                                        uint64_t line)
{
    uint64_t number = line / SHADOW_PAGE_LINES;
    struct shadow_page **page = &shadow->recent[number % SHADOW_RECENT_PAGES];
    if (G_UNLIKELY(!*page || (*page)->number != number || (*page)->process != process))
        *page = shadow_get_page(shadow, process, number);
    return &(*page)->words[line % SHADOW_PAGE_LINES];
}

#endif
