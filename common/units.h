/* Parses the durations, sizes and percentages of command-line options. */
#ifndef INSTR_COMMON_UNITS_H
#define INSTR_COMMON_UNITS_H

#include "common/error.h"

#include <stdint.h>

#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_SECOND UINT64_C(1000000000)

/* "250us", "1.5s", "7d": a number and one of ns, us, ms, s, m, h, d, w. */
bool parse_duration(const char *text, uint64_t *ns, GError **error);
/* "4096", "512M", "1.5GiB": K, M, G, T and their iB forms count in 1024s; KB, MB, ... in 1000s. */
bool parse_size(const char *text, uint64_t *bytes, GError **error);
/* "10%", "0.1%" or "0%". Returns false for other text; the caller knows the valid range. */
bool parse_percentage(const char *text, double *fraction);

#endif
