/* A decoder that takes records as text and gives its results as text.
 *
 * A record is a role, a function and a frame: ">a1" enters function a in frame 1, "<a1" exits it,
 * "!a1" is a resync in it, and "~a1" a stack switch. Frame N lies 64 * N bytes below the top of the
 * stack; frames from 100 on are on another stack for each hundred. "@N" sets the clock to N, and
 * each record takes 1 ns. "pause" pauses, and "fork" saves the stack under FORK_TOKEN.
 * "=C,S,D,F" is a state reading with CPU time C, S voluntary switches, run delay D and F faults.
 * "tracer:N" says that the runtime has been running since N. Function f is a library function.
 * "^a1" is a caller in a stack trace, and "optional:N" or "required:N" ends one of N callers.
 *
 * A result is an op with its function, such as "call:a", or "lost:N", "paused", "end" or
 * "error:MESSAGE". With `shows_states`, a pop with self states ends like
 * "[blocked,runnable,faults]", with a "~" if they are estimated; a return whose call has states
 * continues like "{blocked,runnable,tracer}". */
#ifndef INSTR_TESTS_UNIT_COLLECTORD_DECODER_FIXTURE_H
#define INSTR_TESTS_UNIT_COLLECTORD_DECODER_FIXTURE_H

#include "collectord/decode/decoder.h"

#include <setjmp.h>

#include <cmocka.h>

enum { THREAD_COUNT = 3, FORK_TOKEN = 77 };

struct fixture {
    struct decode_context *context;
    struct module *module;
    struct module_map modules;
    GHashTable *disabled_functions;
    struct process_decoder *process;
    bool shows_states;
    struct fixture_thread {
        struct thread_decoder *decoder; /* null once it has ended */
        uint64_t sequence, event_count, now_ns;
        GByteArray *records; /* of its latest batch */
        GString *results;
    } threads[THREAD_COUNT];
};

/* A cmocka test whose state is a new struct fixture. */
#define DECODER_TEST(test) cmocka_unit_test_setup_teardown(test, set_up_fixture, tear_down_fixture)
int set_up_fixture(void **state);
int tear_down_fixture(void **state);
/* Ends the process and starts another, as if forked with `fork_token`. */
void restart_process(struct fixture *fixture, uint64_t fork_token);
/* As if another collector had stored the first `stored_events` of each thread. */
void restart_collector(struct fixture *fixture, uint64_t stored_events);

uint64_t get_function_key(const struct fixture *fixture, char name);
/* The thread's next buffer. Its records are valid until the next call for that thread. */
struct batch encode_batch(struct fixture *fixture, int thread_index, const char *text);
void submit_batch(struct fixture *fixture, int thread_index, struct batch batch);
void submit_text(struct fixture *fixture, int thread_index, const char *text);
/* Flushes the thread's chunk, and returns its results since the last call. The fixture owns the
 * text, which lasts until the next call. */
const char *take_results(struct fixture *fixture, int thread_index);

#endif
