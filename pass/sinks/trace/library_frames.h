/* Records calls of functions that are not instrumented as frames, from their call sites. */
#ifndef INSTR_PASS_SINKS_TRACE_LIBRARY_FRAMES_H
#define INSTR_PASS_SINKS_TRACE_LIBRARY_FRAMES_H

#include "pass/context/function_state.h"
#include "pass/context/pass.h"

/* What the pass's configs ask for. */
struct library_frames {
    GHashTable *index; /* for find_library_function */
    bool has_builtin_functions;
    bool has_call_sites;      /* the sites of the `call` opportunity get frames */
    bool has_call_site_exits; /* and that opportunity is enabled both before and after a call */
    GPtrArray *patterns;      /* of `library_functions` */
    GHashTable *names;        /* a function to the name of its frames or NULL; filled on use */
    GHashTable *calls;        /* the set of call instructions that have a frame */
};

struct library_frames *library_frames_new(const struct pass *pass);
void library_frames_free(struct library_frames *frames);

/* Adds a pending entry and exit around each library call of the function. `plan` is emitted later,
 * so its `call` events lie inside the frame, with no other entry or exit before an allocation. */
void add_library_frames(struct pass *pass, struct function_state *state, const GArray *plan);
/* Defines a marker for each symbol of the module that another module may take for a library
 * function. */
void add_definition_markers(struct pass *pass);

#endif
