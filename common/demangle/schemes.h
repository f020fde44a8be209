/* The mangling schemes behind demangle_with_format(). */
#ifndef INSTR_COMMON_DEMANGLE_SCHEMES_H
#define INSTR_COMMON_DEMANGLE_SCHEMES_H

#include "common/demangle/demangle.h"

/* Back-references make a name's length exponential in its symbol's, so a scheme first computes an
 * upper bound of the printing cost, in nodes plus bytes of identifiers. It prints only if the cost
 * is at most this. */
enum { MAX_PRINT_COST = 4 * MAX_NAME_LENGTH };

struct demangling {
    const char *symbol;
    enum name_format format;
    char *name;          /* out: null if the scheme cannot demangle the symbol */
    bool is_abbreviated; /* out: also set with a null name, if no abbreviation is short enough */
};

/* Each recurses to a depth that is at most linear in the symbol's length. */
void demangle_itanium(struct demangling *demangling);
void demangle_rust(struct demangling *demangling);

#endif
