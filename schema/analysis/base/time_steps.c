#include "schema/analysis/base/time_steps.h"

#include "schema/analysis/base/scope.h"
#include "schema/reader/scan.h"

enum { DEFAULT_STEPS = 40 };

struct window find_recorded_window(const struct selection *selection)
{
    struct window recorded = {INT64_MAX, 0};
    g_autoptr(Selection) whole = widen_to_processes(selection);
    g_autoptr(GArray) refs = list_chunks(whole);
    for (size_t i = 0; i < refs->len; i++) {
        const struct chunk_ref *ref = &g_array_index(refs, struct chunk_ref, i);
        recorded.from_ns = MIN(recorded.from_ns, ref->start_ns);
        recorded.to_ns = MAX(recorded.to_ns, ref->end_ns + 1);
    }
    uint64_t from_ns = MAX(recorded.from_ns, selection->window.from_ns);
    return (struct window){from_ns, MAX(from_ns, MIN(recorded.to_ns, selection->window.to_ns))};
}

/* Rounds `min_ns` up to 1, 2 or 5 times a power of ten. */
static uint64_t round_step(uint64_t min_ns)
{
    uint64_t power = 1;
    while (5 * power < min_ns)
        power *= 10;
    return power * (power >= min_ns ? 1 : 2 * power >= min_ns ? 2 : 5);
}

uint64_t choose_step_ns(struct window window)
{
    return round_step((window.to_ns - window.from_ns) / DEFAULT_STEPS);
}

struct steps divide_window(struct window window, uint64_t step_ns)
{
    uint64_t length_ns = window.to_ns - window.from_ns;
    return (struct steps){window, step_ns, length_ns / step_ns + !!(length_ns % step_ns)};
}
