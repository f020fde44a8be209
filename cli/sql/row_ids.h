/* The ids and columns that tables share, so that they can be joined. */
#ifndef INSTR_CLI_SQL_ROW_IDS_H
#define INSTR_CLI_SQL_ROW_IDS_H

#include "cli/sql/table.h"
#include "schema/reader/scan.h"
#include "schema/reader/site.h"

/* The cell of one of SQL_THREAD_COLUMNS. */
static inline struct cell sql_make_thread_cell(const struct thread *thread, int column)
{
    const struct process *process = thread->process;
    return make_number_cell(column == SQL_RUN       ? process->run->id
                            : column == SQL_PROCESS ? process->id
                                                    : thread->id);
}

// clang-format off
#define SQL_LOCATION_COLUMNS \
    {"function", CELL_NAME, ROLE_FUNCTION}, {"file", CELL_PATH, ROLE_NONE}, {"line", CELL_ID, ROLE_NONE}
// clang-format on

/* Returns the cell of the SQL_LOCATION_COLUMNS entry with index `column`. */
static inline struct cell sql_make_location_cell(struct catalog *catalog,
                                                 struct source_location location, int column)
{
    if (column)
        return column == 1 ? make_text_cell(location.file) : make_nonzero_cell(location.line);
    return make_text_cell(
        location.function
            ? function_get_name(catalog, catalog_get_function(catalog, location.function))
            : NULL);
}

/* The id of a chunk's first op. Ids rise along a thread, and differ among all stores. */
static inline int64_t sql_get_chunk_id(const struct trace *trace, const struct chunk_ref *ref)
{
    unsigned store = 0;
    g_ptr_array_find(trace->stores, ref->thread->process->run->store, &store);
    return (int64_t)(((uint64_t)ref->id * trace->stores->len + store) * PACKING_MAX_FRAME);
}

/* Returns the id that the op `id` would have if its store were the only one. */
static inline int64_t sql_get_id_in_store(const struct trace *trace, int64_t id)
{
    return id / PACKING_MAX_FRAME / trace->stores->len * PACKING_MAX_FRAME + id % PACKING_MAX_FRAME;
}

/* The id of the op that `iterator` has just read. */
ITERATOR_INLINE int64_t sql_get_op_id(int64_t chunk_id, const struct chunk_iterator *iterator)
{
    return chunk_id + (int64_t)chunk_iterator_get_position(iterator);
}

/* `module` is a position in catalog_get_modules. */
static inline int64_t sql_get_site_id(size_t module, uint32_t site)
{
    return (int64_t)module << 32 | site;
}

#endif
