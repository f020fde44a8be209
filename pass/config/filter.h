/* Filters: conditions on a site, parsed once and evaluated at compile time. */
#ifndef INSTR_PASS_FILTER_H
#define INSTR_PASS_FILTER_H

#include "pass/config/config.h"

enum {
    FILTER_MAX_DEPTH = 64,    /* parentheses inside one another */
    FILTER_MAX_DIGITS = 1024, /* in one integer */
};

enum filter_operator {
    FILTER_ANY, /* of `operands` */
    FILTER_ALL,
    FILTER_EQUAL,
    FILTER_LESS,
    FILTER_GREATER,
    FILTER_FLAG,
    FILTER_STARTS_WITH,
    FILTER_ENDS_WITH,
    FILTER_CONTAINS,
    FILTER_MATCHES,
};

/* A node of the parsed expression. `!=`, `<=` and `>=` are negated operators. */
struct filter {
    enum filter_operator op;
    bool negated;
    GPtrArray *operands;
    const struct argument *property;
    enum { LITERAL_INTEGER, LITERAL_STRING, LITERAL_NULL } literal;
    char *text; /* a string, or an integer's sign and digits */
    unsigned radix;
    int64_t bit;
    struct shim_regex *regex;
};

struct filter_error {
    char *detail;    /* NULL when there is none; the caller frees it */
    size_t position; /* a byte offset into the filter */
};

/* Parses the hook's filter_text, whose properties are its enabled arguments and the site
 * properties. Returns NULL for a blank filter and for an invalid one. */
struct filter *filter_parse(const struct hook *hook, struct filter_error *error);
/* Accepts NULL. */
void filter_free(struct filter *filter);
/* Two lines: the filter, and a caret under `position`. The caller frees them. */
char *filter_format_excerpt(const char *text, size_t position);

/* False only if the filter is false whatever values the site has at run time. NULL accepts all. */
bool filter_accepts_site(const struct filter *filter, struct site *site);

/* A POSIX extended regular expression, or NULL and an error message that the caller frees. */
struct shim_regex *regex_compile(const char *pattern, char **error);

#endif
