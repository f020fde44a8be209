/* The event kinds, their fields and their properties.
 *
 * A site table (sites.proto) names opportunities and fields by strings, so it needs no change when
 * a kind is added. module_parse (schema/format/module.h) resolves the strings to these enums once,
 * and consumers use only the enums. The enum values are never stored. */
#ifndef INSTR_PROTO_EVENTS_H
#define INSTR_PROTO_EVENTS_H

#include "proto/abi.h"
#include "proto/sites.pb-c.h"

// clang-format off
/* The fields that some consumer interprets, as X(enumerator, name). Any other field is only
 * displayed. A name that ends in '.' is a pack, whose members are "name.0", "name.1" and so on. */
#define EVENT_FIELDS(X) \
    X(FIELD_ADDRESS,       "address") \
    X(FIELD_ALIGNMENT,     "alignment") \
    X(FIELD_ARGUMENTS,     "arguments.") \
    X(FIELD_CALLEE_NAME,   "callee_name") \
    X(FIELD_DECLARED_SIZE, "declared_size") \
    X(FIELD_DESIRED,       "desired") \
    X(FIELD_ELEMENT_SIZE,  "element_size") \
    X(FIELD_INDEX,         "index") \
    X(FIELD_KIND,          "kind") \
    X(FIELD_LANE_POINTERS, "lane_pointers") \
    X(FIELD_MASK,          "mask") \
    X(FIELD_NAME,          "name") \
    X(FIELD_OFFSET,        "offset") \
    X(FIELD_OPCODE,        "opcode") \
    X(FIELD_OPERAND,       "operand") \
    X(FIELD_OPERATION,     "operation") \
    X(FIELD_PARAMETER,     "parameter") \
    X(FIELD_PARAMETERS,    "parameters.") \
    X(FIELD_POINTER,       "pointer") \
    X(FIELD_PREVIOUS,      "previous") \
    X(FIELD_REPLACED,      "replaced") \
    X(FIELD_REQUESTER,     "requester") \
    X(FIELD_RETURN_VALUE,  "return_value") \
    X(FIELD_SIZE,          "size") \
    X(FIELD_SOURCE,        "source") \
    X(FIELD_SUB_TYPE_ID,   "sub_type_id") \
    X(FIELD_SUCCESS,       "success") \
    X(FIELD_TYPE_ID,       "type_id") \
    X(FIELD_VALUE,         "value") \
    X(FIELD_VALUE_SIZE,    "value_size")

/* X(enumerator, opportunity, properties, library, fields...): see struct event_kind_info. Every kind
 * may also have FIELD_POINTER and FIELD_VALUE_SIZE, the address and size of a range of memory. */
#define EVENT_KINDS(X) \
    /* From the pass. EVENT_FUNCTION is 0, and so the default in a table of commands. */ \
    X(EVENT_FUNCTION,           "function",         0, NULL, FIELD_ARGUMENTS, FIELD_RETURN_VALUE) \
    X(EVENT_MODULE,             "module",           0, NULL) \
    X(EVENT_GLOBAL,             "global",           0, NULL, FIELD_ADDRESS, FIELD_DECLARED_SIZE, FIELD_NAME) \
    X(EVENT_BASIC_BLOCK,        "basic_block",      EVENT_COUNTS_LINES, NULL, FIELD_INDEX) \
    X(EVENT_BLOCK_CONTINUATION, INSTR_CONTINUATION, EVENT_COUNTS_LINES, NULL) \
    X(EVENT_ALLOCA,             "alloca",           0, NULL) \
    X(EVENT_UNREACHABLE,        "unreachable",      0, NULL) \
    X(EVENT_LOAD,               "load",             EVENT_IS_ACCESS | EVENT_READS, NULL, FIELD_VALUE) \
    X(EVENT_STORE,              "store",            EVENT_IS_ACCESS | EVENT_WRITES, NULL, FIELD_VALUE, FIELD_PREVIOUS) \
    X(EVENT_ATOMICRMW,          "atomicrmw",        EVENT_IS_ACCESS | EVENT_READS | EVENT_WRITES, NULL, FIELD_OPERATION, FIELD_OPERAND, FIELD_PREVIOUS) \
    X(EVENT_CMPXCHG,            "cmpxchg",          EVENT_IS_ACCESS | EVENT_READS | EVENT_WRITES, NULL, FIELD_DESIRED, FIELD_PREVIOUS, FIELD_SUCCESS) \
    X(EVENT_MEMORY_INTRINSIC,   "memory_intrinsic", EVENT_IS_ACCESS, NULL, FIELD_OPERATION, FIELD_SOURCE, FIELD_VALUE, FIELD_ELEMENT_SIZE, FIELD_MASK, FIELD_LANE_POINTERS) \
    X(EVENT_CAST,               "cast",             0, NULL) \
    X(EVENT_NUMERIC,            "numeric",          0, NULL, FIELD_OPCODE, FIELD_TYPE_ID, FIELD_SUB_TYPE_ID, FIELD_SIZE) \
    X(EVENT_COMPARE,            "compare",          0, NULL) \
    X(EVENT_CALL,               "call",             0, NULL, FIELD_CALLEE_NAME, FIELD_PARAMETERS, FIELD_RETURN_VALUE) \
    X(EVENT_BRANCH,             "branch",           0, NULL) \
    X(EVENT_GEP,                "gep",              0, NULL) \
    X(EVENT_ASSUME,             "assume",           0, NULL, FIELD_KIND, FIELD_VALUE, FIELD_ALIGNMENT, FIELD_OFFSET, FIELD_CALLEE_NAME, FIELD_PARAMETER) \
    X(EVENT_BASE_POINTER_INFO,  "base_pointer_info", 0, NULL) \
    /* From the runtime. */ \
    X(EVENT_MARK,               "mark",             EVENT_IS_ANNOTATION, NULL) \
    X(EVENT_SPAN_BEGIN,         "span_begin",       EVENT_IS_ANNOTATION, NULL, FIELD_NAME) \
    X(EVENT_SPAN_END,           "span_end",         EVENT_IS_ANNOTATION, NULL, FIELD_NAME) \
    X(EVENT_COUNTER,            "counter",          EVENT_IS_ANNOTATION, NULL, FIELD_NAME, FIELD_VALUE) \
    X(EVENT_ALLOCATE,           "allocate",         0, "heap", FIELD_REQUESTER, FIELD_REPLACED) \
    X(EVENT_FREE,               "free",             0, "heap") \
    X(EVENT_TRANSFER,           "transfer",         0, "heap") \
    X(EVENT_MAP,                "map",              0, "heap", FIELD_REQUESTER, FIELD_REPLACED) \
    X(EVENT_UNMAP,              "unmap",            0, "heap") \
    X(EVENT_LOCK_WAIT,          "lock_wait",        EVENT_IS_LOCK, "locks") \
    X(EVENT_LOCK_ACQUIRE,       "lock_acquire",     EVENT_IS_LOCK, "locks") \
    X(EVENT_LOCK_RELEASE,       "lock_release",     EVENT_IS_LOCK, "locks") \
    X(EVENT_LOCK_ABORT,         "lock_give_up",     EVENT_IS_LOCK, "locks") \
    X(EVENT_CONDITION_WAKE,     "condition_wake",   EVENT_IS_LOCK, "locks") \
    X(EVENT_CONDITION_SIGNAL,   "condition_signal", EVENT_IS_LOCK, "locks") \
    /* A site that records no event, and only lets the collector correct the call stack. */ \
    X(EVENT_NONE,               "",                 0, NULL) \
    /* Any other opportunity, such as a tool's own, or a site whose table is missing. */ \
    X(EVENT_CUSTOM,             NULL,               0, NULL, FIELD_CALLEE_NAME)
// clang-format on

#define EVENT_ENUMERATOR(enumerator, ...) enumerator,

/* It has no count member, so that a switch with no `default` lists exactly the kinds. */
enum event_kind : uint8_t { EVENT_KINDS(EVENT_ENUMERATOR) };
enum event_field : uint8_t { FIELD_NONE, EVENT_FIELDS(EVENT_ENUMERATOR) FIELD_COUNT };

enum event_property {
    EVENT_READS = 1 << 0,  /* reads FIELD_VALUE_SIZE bytes at FIELD_POINTER */
    EVENT_WRITES = 1 << 1, /* writes FIELD_VALUE_SIZE bytes at FIELD_POINTER */
    /* Its count is the execution count of the source lines of its site. */
    EVENT_COUNTS_LINES = 1 << 2,
    /* Recorded by the function "instr_" + opportunity of instr.h. Its first field is a text. */
    EVENT_IS_ANNOTATION = 1 << 3,
    /* Its first word is the address of a lock or a condition variable; see locks.h. */
    EVENT_IS_LOCK = 1 << 4,
    /* It accesses memory. Without EVENT_READS and EVENT_WRITES, its fields say how. */
    EVENT_IS_ACCESS = 1 << 5,
};

enum { MAX_EVENT_FIELDS = 8 };

struct event_kind_info {
    const char *opportunity; /* as in Layout.opportunity and Hook.opportunity */
    unsigned properties;     /* enum event_property */
    const char *library;     /* the entry of Config.trace_libraries that records it, or null */
    enum event_field fields[MAX_EVENT_FIELDS]; /* padded with FIELD_NONE */
};

#define EVENT_KIND_INFO(enumerator, opportunity, properties, library, ...)                         \
    [enumerator] = {opportunity, properties, library, {__VA_ARGS__}},
static const struct event_kind_info event_kinds[] = {EVENT_KINDS(EVENT_KIND_INFO)};

enum { EVENT_KIND_COUNT = sizeof event_kinds / sizeof *event_kinds };

/* Whether `kind` has any of `properties`. */
static inline bool event_has_property(enum event_kind kind, unsigned properties)
{
    return event_kinds[kind].properties & properties;
}

/* A set of kinds is a uint64_t with this bit for each. */
#define EVENT_BIT(kind) (UINT64_C(1) << (kind))
static_assert(EVENT_KIND_COUNT <= 64, "a set of event kinds must fit a uint64_t");

/* The set of the kinds that have any of `properties`. */
static inline uint64_t get_kinds_with_property(unsigned properties)
{
    uint64_t kinds = 0;
    for (unsigned kind = 0; kind < EVENT_KIND_COUNT; kind++)
        kinds |= event_has_property(kind, properties) ? EVENT_BIT(kind) : 0;
    return kinds;
}

/* Properties of Layout.role, which says what a site means for the call stack. */
enum role_property {
    ROLE_IS_EVENT = 1 << 0, /* its records count as events, and may have fields */
    ROLE_ENDS_CALL = 1 << 1,
    /* Disabling a function disables the site. Other sites keep the stack correct for the functions
     * that remain enabled. */
    ROLE_CAN_BE_DISABLED = 1 << 2,
};

static const uint8_t role_properties[] = {
    [INSTR__ROLE__ROLE_PLAIN] = ROLE_IS_EVENT | ROLE_CAN_BE_DISABLED,
    [INSTR__ROLE__ROLE_ENTER] = ROLE_IS_EVENT | ROLE_CAN_BE_DISABLED,
    [INSTR__ROLE__ROLE_EXIT] = ROLE_IS_EVENT | ROLE_CAN_BE_DISABLED | ROLE_ENDS_CALL,
    [INSTR__ROLE__ROLE_UNWIND] = ROLE_IS_EVENT | ROLE_CAN_BE_DISABLED | ROLE_ENDS_CALL,
    [INSTR__ROLE__ROLE_RESYNC] = ROLE_CAN_BE_DISABLED,
    [INSTR__ROLE__ROLE_RESYNC_UNTRACED] = 0,
    [INSTR__ROLE__ROLE_SWITCH] = 0,
};

static inline bool role_is_valid(Instr__Role role)
{
    return (unsigned)role < sizeof role_properties;
}

/* `role` must be valid. */
static inline bool role_has_property(Instr__Role role, enum role_property property)
{
    return role_properties[role] & property;
}

#endif
