/* instr-cc makes clang track source lines without -g. clang then prints the template arguments of
 * each function in full, which takes time and memory exponential in their nesting depth. This
 * plugin finds the functions where that matters, and clang compiles those without lines. */
#include "pass/frontend/frontend.h"

#include <stddef.h>

/* Both limits are documented in docs/limits.md. */
enum { MAX_PART_COUNT = 16384, MAX_DEPTH = 1024 };

struct measurement {
    size_t part_count, depth;
};

static bool count_parts(const struct template_argument *argument, void *data)
{
    struct measurement *measurement = data;
    if (++measurement->part_count > MAX_PART_COUNT || ++measurement->depth > MAX_DEPTH ||
        !shim_visit_parts(argument, count_parts, measurement))
        return false;
    measurement->depth--;
    return true;
}

bool is_argument_pack_too_large(const struct template_argument *arguments)
{
    return !count_parts(arguments, &(struct measurement){});
}
