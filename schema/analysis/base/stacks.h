/* Call stacks with their inlined frames, interned: equal stacks are one pointer. */
#ifndef INSTR_SCHEMA_ANALYSIS_BASE_STACKS_H
#define INSTR_SCHEMA_ANALYSIS_BASE_STACKS_H

#include "schema/reader/site.h"
#include "schema/reader/timeline.h"

/* A stack is represented by its innermost frame. Calls are recorded at function entries, so only
 * the frames of the event's own site have a line. */
struct stack {
    const struct stack *caller; /* null in the empty stack, which ends every other */
    uint64_t function;
    const char *file; /* null without a line */
    uint32_t line;
    uint32_t index; /* from 0 */
};

struct stacks *stacks_new(struct catalog *catalog);
void stacks_free(struct stacks *stacks);
typedef struct stacks Stacks;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Stacks, stacks_free)

/* Returns the stack from `root` to `top`, extended by the inlined frames of `site` that are not
 * excluded. `site` may be null. It omits library functions, so that a lock or a block belongs to
 * their caller. Caches results in the frames' `user`. Thread-safe. */
const struct stack *intern_stack(struct stacks *stacks, const struct chunk *chunk,
                                 const struct iterator_frame *root, struct iterator_frame *top,
                                 const struct site *site);

/* The steps of intern_stack, for a stack that is not an iterator's. Not thread-safe. */
const struct stack *stacks_get_empty(const struct stacks *stacks);
const struct stack *stack_push_call(struct stacks *stacks, const struct stack *caller,
                                    uint64_t function);
const struct stack *stack_push_site(struct stacks *stacks, const struct stack *stack,
                                    const struct site *site);

static inline const struct stack *intern_event_stack(struct stacks *stacks,
                                                     const struct timeline_cursor *timeline_cursor,
                                                     const struct site *site)
{
    return intern_stack(stacks, timeline_cursor->chunk, timeline_cursor->iterator.root,
                        timeline_cursor->step.frame, site);
}

/* Returns the innermost `depth` frames of `stack`, or all of them if `depth` is 0. */
const struct stack *stack_truncate(struct stacks *stacks, const struct stack *stack,
                                   uint32_t depth);

/* Whether any function of `stack` is in `selection`. */
bool stack_is_selected(const struct stack *stack, const struct selection *selection);

/* Returns the location of the innermost frame that is not in a system header. Its `function` is 0
 * for the empty stack. */
struct source_location stack_get_user_location(struct stacks *stacks, const struct stack *stack);
/* Returns the innermost location of `site` and its inlining callers that is neither excluded nor,
 * if possible, in a system header. If all are excluded, returns `event_function` with no line; see
 * chunk_get_event_function. */
struct source_location site_get_user_location(struct catalog *catalog, const struct site *site,
                                              uint64_t event_function);
/* Returns text such as "grow (list.c:12) < add (list.c:30) < main", innermost first. `brief` omits
 * template arguments and frames inside system headers. The caller frees it. */
char *format_stack(struct stacks *stacks, const struct stack *stack, bool brief);
/* As "list.c:12", or the function if the line is unknown. The caller frees it. */
char *format_source_location(struct catalog *catalog, struct source_location location);

#endif
