/* Accesses and their misses, counted by site or by object. */
#ifndef INSTR_SCHEMA_ANALYSIS_MEMORY_ACCESS_COUNTS_H
#define INSTR_SCHEMA_ANALYSIS_MEMORY_ACCESS_COUNTS_H

#include "schema/analysis/memory/cache_model.h"
#include "schema/analysis/memory/replay.h"

/* An atomic update counts as a read and a write. Counts of sampled processes are scaled up. */
struct access_counts {
    uint64_t reads, writes, read_bytes, written_bytes;
    struct lookups lookups;
};

void access_counts_add(struct access_counts *sum, const struct access_counts *more);

enum grouping { BY_LINE, BY_FUNCTION, BY_OBJECT };
extern const char *const grouping_names[];

struct access_row {
    struct access_counts counts;
    struct source_location location;
    const struct site *site;     /* by site only */
    const struct origin *origin; /* by object only */
};

struct access_table {
    GArray *rows; /* struct access_row, for each site or object with accesses */
    struct access_counts sum;
    struct replay *replay; /* these own what the rows point to */
    struct memory_sites *memory_sites;
};

/* Returns a row per site, or per object if `by_object`. With a null `geometry`, no cache is
 * simulated. */
struct access_table *access_table_read(const struct selection *selection, struct catalog *catalog,
                                       bool by_object, const struct geometry *geometry);
/* Merges the rows of the sites of each line or function. */
void access_table_group(struct access_table *table, struct catalog *catalog,
                        enum grouping grouping);
void access_table_free(struct access_table *table);
typedef struct access_table AccessTable;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AccessTable, access_table_free)

#endif
