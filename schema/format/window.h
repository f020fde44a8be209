/* The range of times that a query covers. */
#ifndef INSTR_SCHEMA_FORMAT_WINDOW_H
#define INSTR_SCHEMA_FORMAT_WINDOW_H

#include <stdint.h>

/* The half-open interval [from_ns, to_ns). */
struct window {
    uint64_t from_ns, to_ns;
};
#define WINDOW_ALL ((struct window){0, INT64_MAX})

static inline bool window_contains_time(struct window window, uint64_t time_ns)
{
    return time_ns >= window.from_ns && time_ns < window.to_ns;
}

#endif
