/* The trace sink: calls to the runtime's stubs (proto/abi.h), and the module's site table. */
#ifndef INSTR_PASS_SINKS_TRACE_TRACE_H
#define INSTR_PASS_SINKS_TRACE_TRACE_H

#include "pass/sinks/trace/library_frames.h"
#include "pass/sinks/trace/site_table.h"
#include "proto/abi.h"

#define TRACE_PREFIX "__instr_"

enum stub {
    STUB_RECORD_CALL,
    STUB_RECORD_WORD,
    STUB_RECORD,
    STUB_BEGIN_GROUP,
    STUB_EXTEND_GROUP,
    STUB_END_GROUP,
    STUB_RECORD_STEP,
    STUB_LEAVE_GROUP,
    STUB_COUNTER,
    STUB_FINISH_COUNT,
    STUB_RESYNC,
    STUB_KEEP_FRAME,
    STUB_RELEASE_FRAME,
    STUB_LOAD,
    STUB_UNLOAD,
    STUB_RESOLVER_ENTER,
    STUB_RESOLVER_LEAVE,
    STUB_PREPARE_CLONE,
    STUB_REPORT_SIGNAL_STACK,
    STUB_ANNOUNCE_ENDING,
    STUB_CHECK_COUNTDOWN,
    STUB_COUNT,
};

enum { MAX_STUB_PARAMETERS = 8 };

struct tracer {
    struct site_table *table;
    LLVMValueRef module;     /* the struct instr_module; created on first use */
    LLVMValueRef mode_words; /* stands for instr_module.mode_words; created on first use */
    LLVMValueRef stubs[STUB_COUNT];
    GHashTable *resolvers, *stack_switch_functions, *recursive_sibling_calls;
    GHashTable *address_slots; /* a global to the variable that receives its address */
    GHashTable *entry_sites;   /* a function to the index of its entry site */
    struct library_frames *library_frames;
    bool tracks_stacks; /* some config traces both entries and exits */

    bool records_frame; /* the current function's entry and exits are all recorded */

    GHashTable *pending; /* each struct pending_event, by its placeholder */
};

/* An event whose code is generated after all sites of its function have been emitted. */
struct pending_event {
    LLVMValueRef placeholder; /* the instruction before which the code is inserted */
    uint32_t site;
    bool timed, counted;
    bool has_mode; /* an entry or exit with no words */
    bool is_entry;
    GPtrArray *values; /* of the fields that are not constant */
    uint64_t words;

    /* library_frames.c; all zero for other events */
    struct {
        LLVMValueRef marker;       /* the event is recorded only if its address is null */
        LLVMValueRef vfork_result; /* or NULL; the event is not recorded if it is 0 */
        unsigned frame_depth;      /* in bytes below the caller's frame address */
    } library;

    /* event_groups.c */
    struct pending_event *previous;
    bool has_next;
    uint32_t events, recorded_words; /* totals of the group, up to and including this event */
    int32_t base_references[GROUP_MAX_WORDS]; /* as in a Site */
    LLVMValueRef progress;                    /* the group's, after this event */
    LLVMBasicBlockRef block;                  /* before any guard splits it */
    unsigned later_step_count;                /* of its group, in `block` */
};

/* An edge by which an event group is left before its last event. */
struct group_exit {
    const struct pending_event *latest;
    LLVMValueRef placeholder;
};

/* tracer.c */

/* Returns the module's struct instr_module, and creates it on first use. */
LLVMValueRef get_module_descriptor(struct pass *pass);
/* Returns the address of the mode word of `site`. */
LLVMValueRef get_mode_word(struct pass *pass, uint32_t site);
/* Returns NULL for a GPU module, which is not traced, and after logging an error. */
struct tracer *tracer_new(struct pass *pass);
void tracer_free(struct tracer *tracer);
/* Applies all of the pass's configs to the module. */
void trace_rewrite(struct pass *pass);
/* Emits a call of `stub`. `arguments` omits the module descriptor, which is passed first if the
 * stub takes it. */
LLVMValueRef call_stub(struct pass *pass, const struct function_state *state, enum stub stub,
                       const LLVMValueRef *arguments);
/* Lists a reverted function as not instrumented. */
void trace_mark_uninstrumented(struct pass *pass, const struct function_state *state,
                               const char *cause);
/* Embeds the site table, and adds the calls of __instr_load and __instr_unload. */
void trace_finish(struct pass *pass);

/* records.c */

void trace_emit(struct event *event);
void pending_event_free(void *data);
LLVMValueRef build_placeholder(struct pass *pass);
/* Stores the words of `event` in a stack slot, and returns its address. */
LLVMValueRef store_event_words(struct pass *pass, struct function_state *state,
                               const struct pending_event *event);
/* Emits the stub call for an event that is in no event group, and returns the call. */
LLVMValueRef build_record(struct pass *pass, struct function_state *state,
                          const struct pending_event *event);

/* event_groups.c */

/* Links the function's events into event groups. Returns an array of struct group_exit, which the
 * caller frees. */
GArray *find_groups(struct pass *pass, struct function_state *state);

/* group_code.c */

void build_group_step(struct pass *pass, struct function_state *state, struct pending_event *event);
/* Replaces the placeholder of `exit`. Requires that all steps have been built. */
void build_group_exit(struct pass *pass, struct function_state *state, struct group_exit exit);

/* short_records.c */

/* Emits the countdown and the append of a short record for x86-64, before `event`'s placeholder.
 * The stub is called only if that fails. */
void build_short_record(struct pass *pass, struct function_state *state,
                        const struct pending_event *event);

/* frames.c */

LLVMValueRef build_frame_address(struct pass *pass);
void trace_rewrite_function(struct pass *pass, struct function_state *state);

/* continuations.c */

/* Adds a counter for each further segment of the block, if site_is_segmented. */
void add_continuations(const struct site *site);

/* global_addresses.c */

/* Makes the pending events of a constructor or destructor load globals' addresses from slots. */
void use_address_slots(struct pass *pass, const struct function_state *startup);
/* Adds a struct instr_global for each slot. Not undone by the sandbox. */
void add_global_entries(struct pass *pass);

/* function_prefixes.c; neither is undone by the sandbox */

void require_unwind_tables(struct pass *pass);
/* Puts a struct instr_function_prefix before each function that has an entry site. */
void add_function_prefixes(struct pass *pass, uint64_t table_hash);

/* stack_switches.c */

/* The set of functions that switch to another stack. The caller frees it. */
GHashTable *find_stack_switch_functions(struct pass *pass);

/* sibling_cycles.c */

enum { LARGE_FRAME_BYTES = 256 };

/* The size of the function's own fixed-size allocas. */
uint64_t count_local_bytes(const struct pass *pass, const struct function_state *state);
/* The set of sibling calls that may recur without bound. The caller frees it. `library_index` is
 * from index_library_functions. */
GHashTable *find_recursive_sibling_calls(struct pass *pass, GHashTable *library_index);

/* sibling_calls.c */

/* Makes the function's recursive sibling calls jump in a long chain. `plan` has been emitted. */
void bound_sibling_chains(struct pass *pass, struct function_state *state, const GArray *plan);

/* guards.c */

/* Assembly that loads the offset of __instr_thread from %fs into `reg`. */
#define FIND_THREAD(reg) "movq __instr_thread@gottpoff(%%rip), " reg "\n\t"

/* Emits a call of volatile inline assembly, whose signature is `type`. */
LLVMValueRef build_assembly(struct pass *pass, const char *code, const char *constraints,
                            LLVMTypeRef type, LLVMValueRef *inputs);
/* Subtracts 1 from the thread's countdown, for x86-64. Returns an i1 that is true if the result is
 * negative. */
LLVMValueRef build_countdown(struct pass *pass);
/* Makes the instructions from `first` to `call` conditional on `should_call`, which is marked
 * unlikely. */
void add_guard(struct pass *pass, LLVMValueRef first, LLVMValueRef call, LLVMValueRef should_call);
void mark_unlikely(struct pass *pass, LLVMValueRef branch);
/* Generates the code of the function's pending events, guarded by the thread's countdown. */
void trace_build_events(struct pass *pass, struct function_state *state);

#endif
