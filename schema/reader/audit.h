/* Checks the integrity of stores. Safe while a collector writes to them. */
#ifndef INSTR_SCHEMA_READER_AUDIT_H
#define INSTR_SCHEMA_READER_AUDIT_H

#include "schema/reader/selection.h"

struct audit {
    /* Called for each fault, never concurrently. `id` is the row id of `part`, or 0. */
    void (*report)(const struct store *store, const char *part, int64_t id, const char *fault,
                   void *data);
    void *data;
    uint64_t chunks, summaries,
        compared; /* output: chunks and summaries read, and summaries compared with their chunks */
};

/* Checks each store's file and site tables, and the chunks and summaries of the selected runs. */
void audit_selection(const struct selection *selection, struct audit *audit);

#endif
