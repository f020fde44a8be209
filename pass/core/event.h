/* The input of a sink. */
#ifndef INSTR_PASS_CORE_EVENT_H
#define INSTR_PASS_CORE_EVENT_H

#include "pass/opportunities/site.h"

/* A site with the values of its enabled arguments. */
struct event {
    struct site site;
    struct datum data[MAX_ARGUMENTS];
    GPtrArray *pack; /* see list_pack_members; NULL unless a datum is a pack */
};

// NOLINTBEGIN(bugprone-macro-parentheses): the first argument is a name to declare.
#define EACH_ARGUMENT(i, event)                                                                    \
    for (unsigned i = 0; i < MAX_ARGUMENTS; i++)                                                   \
        if ((event)->site.arguments >> i & 1)
// NOLINTEND(bugprone-macro-parentheses)

#endif
