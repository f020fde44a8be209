/* The state of one push. The server keeps a checkpoint for each run (in the table `receipts_rows`),
 * which describes the data that it has. The store is only read.
 *
 * A batch is the data that a run has gained since its checkpoint, and a new checkpoint is sent
 * after it. An interrupted push therefore leaves the old checkpoint, and the next push sends that
 * batch again, with any newer data. Its rows replace or cancel those of the first attempt.
 */
#ifndef INSTR_CLI_PUSH_UPLOAD_H
#define INSTR_CLI_PUSH_UPLOAD_H

#include "cli/framework/query.h"
#include "cli/push/insert_buffer.h"
#include "schema/format/summary.h"

struct push {
    struct query *query;
    struct clickhouse server;
    struct insert_buffer buffer;
    bool has_estimate_columns; /* see ensure_tables */
};

/* The function totals and gaps of a run that the server has. */
struct checkpoint {
    int64_t chunks;
    struct summary *totals;  /* slow calls name threads by row */
    GHashTable *next_chunks; /* (void *)thread row -> (void *)the first sequence that is not sent */
    GHashTable *gaps;        /* a set of (void *)hashes of the rows */
};

/* The upload state of one run. */
struct run_upload {
    struct push *push;
    struct run *run;
    char *key;         /* the run's identifier on the server */
    char *fingerprint; /* changes when there is something to send */
    GArray *modules;   /* int64_t hashes, in order */
    GArray *gaps;      /* struct stored_gap */
    uint64_t batch;    /* the number of the batch to send, from 1 */
    bool is_current;   /* the checkpoint has this fingerprint */
    bool is_sampled;
    struct checkpoint sent;
    GHashTable *stale_keys; /* a set of the struct minute_key of an interrupted attempt */
};

/* Adds one of the columns that mark estimates to the current row. If the server's tables lack them,
 * adds a note instead, provided that the row `is_estimate`. */
static inline void row_add_estimate_cell(struct push *push, const char *column, struct cell cell,
                                         bool is_estimate)
{
    if (push->has_estimate_columns)
        row_add_cell(&push->buffer, column, CELL_COUNT, cell);
    else if (is_estimate)
        trace_add_note(push->query->trace,
                       "some of the numbers are estimates, and the server's tables have no columns "
                       "to say so; apply share/instr/clickhouse/upgrade.sql");
}

/* Begins a row of `table` with the columns `run` and `host`. */
static inline struct insert_buffer *begin_run_row(const struct run_upload *upload,
                                                  enum server_table table)
{
    struct insert_buffer *buffer = &upload->push->buffer;
    row_begin(buffer, table);
    row_add_text(buffer, "run", upload->key);
    row_add_text(buffer, "host", upload->run->host);
    return buffer;
}

#endif
