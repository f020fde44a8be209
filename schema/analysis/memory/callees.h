/* The C and C++ library functions that allocate or free blocks for their callers. */
#ifndef INSTR_SCHEMA_ANALYSIS_MEMORY_CALLEES_H
#define INSTR_SCHEMA_ANALYSIS_MEMORY_CALLEES_H

enum { NO_PARAMETER = -1 };

struct callee {
    bool transfers_ownership; /* what libc allocates during the call belongs to the caller */
    bool frees;               /* the block in its first parameter */
    int size, factor; /* the parameters whose product is the size of the block that it returns */
};

struct callee find_callee(const char *symbol);

#endif
