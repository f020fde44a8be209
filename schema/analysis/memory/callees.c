#include "schema/analysis/memory/callees.h"

#include <glib.h>
#include <string.h>

/* configs/heap.json puts sites at the calls of the same functions. */
static const struct {
    const char *patterns; /* separated by spaces */
    struct callee callee;
} rows[] = {
    {"malloc valloc pvalloc _Znwm* _Znam* mallocx tc_malloc tc_new tc_newarray mi_malloc mi_zalloc "
     "mi_malloc_aligned mi_new",
     {true, false, 0, NO_PARAMETER}},
    {"calloc tc_calloc mi_calloc", {true, false, 0, 1}},
    {"memalign aligned_alloc tc_memalign", {true, false, 1, NO_PARAMETER}},
    {"realloc rallocx tc_realloc mi_realloc", {true, true, 1, NO_PARAMETER}},
    {"reallocarray", {true, true, 1, 2}},
    {"free _ZdlPv* _ZdaPv* free_sized free_aligned_sized dallocx sdallocx tc_free* tc_delete* "
     "mi_free*",
     {false, true, NO_PARAMETER, NO_PARAMETER}},
    {"strdup strndup wcsdup asprintf vasprintf __asprintf_chk __vasprintf_chk getline getdelim "
     "__getdelim realpath getcwd fopen fopen64 fdopen fmemopen popen tmpfile tmpfile64 "
     "open_memstream opendir fdopendir scandir scandir64 regcomp glob glob64 tsearch "
     "backtrace_symbols",
     {true, false, NO_PARAMETER, NO_PARAMETER}},
};

static bool is_pattern_match(const char *pattern, size_t length, const char *symbol)
{
    bool is_prefix = pattern[length - 1] == '*';
    return strncmp(pattern, symbol, length - is_prefix) == 0 && (is_prefix || !symbol[length]);
}

struct callee find_callee(const char *symbol)
{
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        for (const char *pattern = rows[i].patterns; *pattern; pattern += *pattern == ' ') {
            size_t length = strcspn(pattern, " ");
            if (is_pattern_match(pattern, length, symbol))
                return rows[i].callee;
            pattern += length;
        }
    }
    return (struct callee){.size = NO_PARAMETER, .factor = NO_PARAMETER};
}
