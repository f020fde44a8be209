/* accesses: a row per read or write of memory, with its object and its misses. */
#include "cli/sql/row_ids.h"
#include "schema/analysis/memory/cache_model.h"
#include "schema/analysis/memory/replay.h"

// clang-format off
enum { TIME = SQL_THREAD_COLUMN_COUNT, ADDRESS, SIZE, IS_READ, IS_WRITE, MISSES, LAST_MISSES, OFFSET,
       OBJECT, ACCESS, LOCATION, WEIGHT = LOCATION + 3 };
// clang-format on

static const struct sql_column columns[] = {
    SQL_THREAD_COLUMNS,
    [TIME] = {"time_ns", CELL_TIME, ROLE_TIME},
    [ADDRESS] = {"address", CELL_ID, ROLE_NONE},
    [SIZE] = {"size", CELL_COUNT, ROLE_NONE},
    [IS_READ] = {"is_read", CELL_FLAG, ROLE_NONE},
    [IS_WRITE] = {"is_write", CELL_FLAG, ROLE_NONE},
    [MISSES] = {"misses", CELL_COUNT, ROLE_NONE},
    [LAST_MISSES] = {"last_misses", CELL_COUNT, ROLE_NONE},
    [OFFSET] = {"object_offset", CELL_ID, ROLE_NONE},
    [OBJECT] = {"object", CELL_TEXT, ROLE_NONE},
    [ACCESS] = {"access", CELL_TEXT, ROLE_NONE},
    [LOCATION] = SQL_LOCATION_COLUMNS,
    [WEIGHT] = {"weight", CELL_COUNT, ROLE_NONE},
    {},
};

struct cursor {
    struct catalog *catalog;
    struct replay *replay;
    struct geometry geometry;
    /* struct run -> struct cache_model. One for each run, so that the misses of a row do not depend
     * on which other runs are scanned. */
    GHashTable *models;
    struct cache_model *model; /* for the current batch of accesses */
    const struct access *access;
    struct lookups lookups;
    char *object;
};

static void free_model(void *model)
{
    cache_model_clear(model);
    g_free(model);
}

static gboolean has_run_ended(void *key, void *, void *time_ns)
{
    const struct run *run = key;
    return run->state != PROCESS_RUNNING && run->last_ns < *(const uint64_t *)time_ns;
}

static void select_model(struct cursor *cursor)
{
    struct run *run = cursor->replay->thread->process->run;
    if ((cursor->model = g_hash_table_lookup(cursor->models, run)))
        return;
    g_hash_table_foreach_remove(cursor->models, has_run_ended, &run->started_ns);
    cursor->model = g_new(struct cache_model, 1);
    cache_model_init(cursor->model, cursor->geometry);
    g_hash_table_insert(cursor->models, run, cursor->model);
}

static void *open_accesses(const struct sql_scope *scope)
{
    struct cursor *cursor = g_new0(struct cursor, 1);
    cursor->catalog = scope->catalog;
    cursor->replay = replay_accesses(scope->selection, scope->catalog, WITH_OBJECTS);
    cursor->geometry = read_machine_geometry();
    cursor->models = g_hash_table_new_full(NULL, NULL, NULL, free_model);
    return cursor;
}

static void close_accesses(void *data)
{
    struct cursor *cursor = data;
    replay_free(cursor->replay);
    g_hash_table_unref(cursor->models);
    g_free(cursor->object);
    g_free(cursor);
}

static bool advance_cursor(void *data, int64_t *row_id)
{
    struct cursor *cursor = data;
    struct replay *replay = cursor->replay;
    do {
        if (cursor->access && cursor->access + 1 < replay->accesses + replay->count)
            cursor->access++;
        else if (replay_fill(replay))
            cursor->access = replay->accesses;
        else
            return false;
        if (cursor->access == replay->accesses)
            select_model(cursor);
        cursor->lookups = (struct lookups){0};
        cache_model_access(cursor->model, replay->thread, cursor->access, &cursor->lookups);
    } while (!replay_is_selected(replay, cursor->access));
    uint64_t chunk_id = sql_get_chunk_id(replay->selection->trace, replay->timeline_cursor->ref);
    *row_id =
        (int64_t)(chunk_id * MAX_ACCESSES + replay->position + (cursor->access - replay->accesses));
    return true;
}

static struct cell read_object_column(struct cursor *cursor, int column)
{
    const struct object *object = replay_find_object(cursor->replay, cursor->access);
    if (column == OFFSET)
        return make_optional_cell(object_has_start(object),
                                  cursor->access->address - object->start);
    g_free(cursor->object);
    return make_text_cell(cursor->object = format_object(object));
}

static struct cell read_access(void *data, int column)
{
    struct cursor *cursor = data;
    const struct access *access = cursor->access;
    if (column < TIME)
        return sql_make_thread_cell(cursor->replay->thread, column);
    if (column == WEIGHT)
        return make_number_cell(cursor->replay->weight);
    if (column >= LOCATION)
        return sql_make_location_cell(cursor->catalog, access->memory_site->location,
                                      column - LOCATION);
    if (column == ACCESS)
        return make_text_cell(get_memory_operation(access->memory_site));
    if (column >= OFFSET)
        return read_object_column(cursor, column);
    return make_number_cell((uint64_t[]){
        [TIME] = access->time_ns,
        [ADDRESS] = access->address,
        [SIZE] = access->size,
        [IS_READ] = !!(access->mode & READS),
        [IS_WRITE] = !!(access->mode & WRITES),
        [MISSES] = cursor->lookups.misses[FIRST_LEVEL],
        [LAST_MISSES] = cursor->lookups.misses[LAST_LEVEL],
    }[column]);
}

const struct sql_table accesses_table = {
    .name = "accesses",
    .summary = "Every read and write of memory, with its object and its cache misses",
    .columns = columns,
    .open = open_accesses,
    .next = advance_cursor,
    .column = read_access,
    .close = close_accesses,
    .in_time_order = true,
    .reads_whole_runs = true,
};
