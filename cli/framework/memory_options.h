/* Options of the memory commands: cache geometry and the step of a timeline. */
#ifndef INSTR_CLI_FRAMEWORK_MEMORY_OPTIONS_H
#define INSTR_CLI_FRAMEWORK_MEMORY_OPTIONS_H

#include "common/error.h"
#include "schema/analysis/base/time_steps.h"
#include "schema/analysis/memory/geometry.h"

struct geometry_options {
    char *size[LEVEL_COUNT], *ways[LEVEL_COUNT], *line_size;
};
extern struct geometry_options geometry_options;

// clang-format off
#define GEOMETRY_OPTION(name, member, text, value) \
    {name, 0, 0, G_OPTION_ARG_STRING, &geometry_options.member, text " (default: this machine's)", value}
#define LINE_SIZE_OPTION GEOMETRY_OPTION("line-size", line_size, "Bytes in a cache line", "SIZE")
#define GEOMETRY_OPTIONS \
    GEOMETRY_OPTION("size", size[FIRST_LEVEL], "Bytes in the first level of cache", "SIZE"), \
    GEOMETRY_OPTION("ways", ways[FIRST_LEVEL], "Its lines per set", "N"), \
    GEOMETRY_OPTION("last-size", size[LAST_LEVEL], "Bytes in the last level", "SIZE"), \
    GEOMETRY_OPTION("last-ways", ways[LAST_LEVEL], "Its lines per set", "N"), \
    LINE_SIZE_OPTION
// clang-format on

bool parse_line_size_option(unsigned *line_shift, GError **error);
bool parse_geometry_options(struct geometry *geometry, GError **error);
/* As "32 KiB 8-way, then 32 MiB 16-way, with 64-byte lines". The caller frees it. */
char *format_geometry(const struct geometry *geometry);

/* Divides `window`. `step` is the text of --step, or null. */
bool parse_step_option(struct steps *steps, struct window window, const char *step, GError **error);

#define STEP_OPTION(variable)                                                                      \
    {                                                                                              \
        "step",      0,                                                                            \
        0,           G_OPTION_ARG_STRING,                                                          \
        &(variable), "The time that a row of a timeline covers",                                   \
        "DURATION"}

// clang-format off
#define GROUPING_OPTION(variable) \
    {"by", 0, 0, G_OPTION_ARG_STRING, &(variable), "Rows per line, function or object", "WHAT"}
// clang-format on

#endif
