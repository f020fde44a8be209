/* Equal time intervals, for the rows of a timeline. */
#ifndef INSTR_SCHEMA_ANALYSIS_BASE_TIME_STEPS_H
#define INSTR_SCHEMA_ANALYSIS_BASE_TIME_STEPS_H

#include "schema/reader/selection.h"

struct steps {
    struct window window;
    uint64_t step_ns;
    uint32_t count;
};

/* The part of the selection's window in which its processes have stored chunks. */
struct window find_recorded_window(const struct selection *selection);
/* A round step length that divides `window` into about a screenful of steps. */
uint64_t choose_step_ns(struct window window);
/* `step_ns` must not be 0. The last step may be shorter. */
struct steps divide_window(struct window window, uint64_t step_ns);

static inline uint64_t get_step_start(const struct steps *steps, uint32_t step)
{
    return steps->window.from_ns + step * steps->step_ns;
}

#endif
