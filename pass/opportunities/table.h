/* The table of opportunities and their arguments. The config reader and writer, the filters, the
 * hook signatures and both sinks walk these rows; only the callbacks need a module. */
#ifndef INSTR_PASS_OPPORTUNITIES_TABLE_H
#define INSTR_PASS_OPPORTUNITIES_TABLE_H

#include "pass/context/position.h"

#include <instr/pass.h>
#include <llvm-c/Core.h>
#include <stdint.h>

struct site;

/* The kind of an opportunity's subject, which names its config sections. In the order of a written
 * config. */
enum scope {
    SCOPE_MODULE,
    SCOPE_GLOBAL,
    SCOPE_FUNCTION,
    SCOPE_BLOCK,
    SCOPE_INSTRUCTION,
    SCOPE_SPECIAL,
    SCOPE_COUNT,
};

/* An argument's value at one site. Getting it changes no IR, so a rejected site costs no code. */
struct datum {
    enum {
        DATUM_NONE,   /* absent at this site: hooks get zero, and traces no field */
        DATUM_NUMBER, /* `number` */
        DATUM_TEXT,   /* `text`, which outlives the site */
        DATUM_VALUE,  /* `value` */
        DATUM_PACK,   /* see list_pack_members */
        DATUM_BUILT,  /* `build` emits it, from the other fields */
    } kind;
    int64_t number;
    const char *text;
    LLVMValueRef value;
    LLVMValueRef (*build)(struct site *site, const struct datum *datum);
    const struct instr_argument *custom; /* for the `build` of a custom argument */
    bool is_never_null;                  /* for filters: the built pointer is not null */
    bool truth_value;                    /* see HAS_TRUTH_VALUE */
};

enum argument_type { ARG_I8, ARG_I32, ARG_I64, ARG_POINTER, ARG_STRING, ARG_PACK };

enum argument_trait {
    REPLACE_IN_PRE = 1 << PRE,
    REPLACE_IN_POST = 1 << POST,
    POST_ONLY = 1 << 2,
    MAY_BE_INDIRECT = 1 << 3, /* a program value of any type */
    EXTENSION = 1 << 4,       /* not in LLVM's Instrumentor, so off unless a config names it */
    HOOKS_ONLY = 1 << 5,      /* ignored by the trace sink */
    IS_TYPE_ID = 1 << 6,      /* a type id; generated hook stubs print its name */
    IS_CONDITION = 1 << 7,    /* a filter may test it with no comparison */
    HAS_TRUTH_VALUE = 1 << 8, /* a test with no comparison reads `truth_value`, not `number` */
};

struct argument {
    const char *name;
    enum argument_type type;
    unsigned traits;
    struct datum (*get)(struct site *site); /* NULL if it is custom: use argument_get_datum */
    const char *description;
    /* Makes the program use `value`. NULL if the replaced datum is the site's result or a pack. */
    void (*set)(struct site *site, LLVMValueRef value);
};

/* A bit of an opportunity's `flags` argument, as filters name it. */
struct flag {
    const char *name;
    int64_t bit;
    bool (*is_set)(LLVMValueRef instruction);
};

enum { MAX_ARGUMENTS = 32 }; /* a set of arguments is a uint32_t */

struct opportunity {
    const char *name;
    enum scope scope;
    bool positions[POSITION_COUNT];
    const char *description;
    const struct argument *arguments; /* in parameter order; ends with a NULL name */
    bool (*matches)(LLVMValueRef instruction);
    const struct flag *flags; /* NULL, or ends with a NULL name */
    bool extension;           /* see EXTENSION */
    bool timed;               /* its trace records carry the clock */
    /* Set only in a registry. */
    struct instr_opportunity custom;               /* all zero for a built-in opportunity */
    const struct instr_argument *custom_arguments; /* indexed like `arguments` */
};

enum opportunity_index {
    OP_MODULE,
    OP_GLOBAL,
    OP_FUNCTION,
    OP_BASIC_BLOCK,
    OP_ALLOCA,
    OP_UNREACHABLE,
    OP_LOAD,
    OP_STORE,
    OP_CAST,
    OP_NUMERIC,
    OP_COMPARE,
    OP_CALL,
    OP_ATOMICRMW,
    OP_CMPXCHG,
    OP_MEMORY_INTRINSIC,
    OP_BRANCH,
    OP_GEP,
    OP_ASSUME,
    OP_BASE_POINTER_INFO,
    OPPORTUNITY_COUNT, /* of the built-in ones; a registry appends custom ones */
};

enum { MAX_OPPORTUNITIES = 64 };

extern const struct opportunity opportunities[OPPORTUNITY_COUNT];
/* The properties that a filter can test at any site, whichever arguments are enabled. Ends with a
 * NULL name. */
extern const struct argument site_properties[];
/* The config's section names; NULL where there is no such section. */
extern const char *const section_names[SCOPE_COUNT][POSITION_COUNT];
extern const char *const position_names[POSITION_COUNT];

static inline bool argument_is_available(const struct argument *argument, enum position position)
{
    return position == POST || !(argument->traits & POST_ONLY);
}

static inline bool argument_is_replaceable(const struct argument *argument, enum position position)
{
    return argument->traits & (1u << position);
}

/* Returns the argument called `name` in `list`, which ends with a NULL name; NULL if there is none.
 */
const struct argument *argument_find(const struct argument *list, const char *name);

/* custom.c: the operations on a built-in or custom row. */
bool opportunity_is_match(const struct opportunity *opportunity, LLVMValueRef instruction);
struct datum argument_get_datum(const struct argument *argument, struct site *site);
/* Makes the program use `value`. False if the argument has no setter. */
bool argument_set_value(const struct argument *argument, struct site *site, LLVMValueRef value);

/* An argument's bit in a set of the opportunity's arguments. */
static inline uint32_t argument_get_bit(const struct opportunity *opportunity,
                                        const struct argument *argument)
{
    return 1u << (argument - opportunity->arguments);
}

#endif
