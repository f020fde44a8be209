/* Lists a selection's chunks and reads them, one by one or on all cores. timeline.h reads them in
 * order of time. */
#ifndef INSTR_SCHEMA_READER_SCAN_H
#define INSTR_SCHEMA_READER_SCAN_H

#include "schema/reader/selection.h"

struct summary_row;

struct chunk_ref {
    struct thread *thread;
    int64_t id;
    uint64_t sequence, start_ns, end_ns, events;
};

/* Returns an array of the struct chunk_ref that overlap the selection, ordered by start time,
 * thread and sequence. The caller frees it. */
GArray *list_chunks(const struct selection *selection);
/* Sorts `refs` by process, thread and sequence. */
void sort_chunks_by_thread(GArray *refs);
/* As list_chunks, but for selected run i only the chunks with after[i] < id <= until[i]. Either
 * array may be null. Ids increase as chunks are stored. */
GArray *list_chunks_between(const struct selection *selection, const int64_t *after,
                            const int64_t *until);
/* The stored chunks of one thread whose sequence is in [first, end). */
GArray *list_thread_chunks(const struct selection *selection, const struct run *run,
                           int64_t thread_row, uint64_t first, uint64_t end);
int64_t get_latest_chunk_id(const struct run *run);
/* Returns a copy of one thread's entries of `refs`, which is sorted by thread, starting at
 * `*position`. Advances `*position` past them. */
GArray *take_next_thread_chunks(const GArray *refs, size_t *position);

/* Totals of the chunks that overlap the selection and exist only as summaries: retention has
 * deleted them, or a flight recorder never stored them. */
struct unstored {
    uint64_t chunks, events, start_ns, end_ns;
};
/* `edges_only` skips the buckets that lie wholly in the window, because their summaries can be used
 * instead. */
struct unstored find_unstored(const struct selection *selection, bool edges_only);
/* Adds the chunks of `bucket` that are not stored and may overlap `window`. */
void add_unstored_chunks(struct unstored *unstored, struct window window, struct store *store,
                         const struct summary_row *bucket);
/* Adds a note to the trace that the result lacks the `unstored` events, if there are any. */
void report_unstored_chunks(const struct selection *selection, struct unstored unstored);
/* As list_chunks, for a result that needs every chunk. Adds a note about missing chunks. */
GArray *require_chunks(const struct selection *selection);

/* How far a result exceeds its window, because it includes whole summaries that cross an edge. */
struct widening {
    struct window covered;
    uint64_t resolution_ns; /* the length of the longest such summary; 0 if there is none */
};
/* Accounts for an included summary of the closed interval [start_ns, end_ns]. */
void widening_add_interval(struct widening *widening, struct window window, uint64_t start_ns,
                           uint64_t end_ns);
/* Adds a note to the trace with the resolution and the covered range, if the result is widened. */
void report_widening(const struct selection *selection, struct widening widening);

/* Reads and decodes a chunk, and folds trace.excluded_functions. The caller frees it. Returns null
 * if it has none of the selected functions or addresses; or, with a note, if it is damaged or
 * deleted. Thread-safe. */
struct chunk *load_chunk(const struct selection *selection, const struct chunk_ref *ref);

/* The `cause` for a chunk whose iterator has failed. */
#define COLUMN_MISMATCH "its columns do not match its header"

/* Reports a damaged chunk, once per trace. Thread-safe. */
void report_damaged_chunk(struct trace *trace, const struct chunk_ref *ref, const char *cause);

/* Each worker thread gets a state from `begin` and passes it to `visit` for chunks in any order.
 * `end` merges the state into `shared` and frees it. `begin` and `end` run on the caller's thread;
 * if they are null, the state is `shared` itself. `visit` returns false if the chunk is damaged. */
struct visitor {
    void *(*begin)(void *shared);
    bool (*visit)(void *state, const struct chunk_ref *ref, const struct chunk *chunk);
    void (*end)(void *state, void *shared);
};

void scan_chunks(const struct selection *selection, const GArray *refs,
                 const struct visitor *visitor, void *shared);
/* scan_chunks over require_chunks. */
void scan_selection(const struct selection *selection, const struct visitor *visitor, void *shared);

void report_progress(struct trace *trace, size_t done, size_t total);

#endif
