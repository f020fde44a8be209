/* events: a row per recorded event, in order of time. */
#include "schema/analysis/base/events.h"
#include "cli/fields/fields.h"
#include "cli/sql/row_ids.h"
#include "schema/analysis/calls/estimates.h"

enum {
    TIME = SQL_THREAD_COLUMN_COUNT,
    DEPTH,
    EVENT,
    FUNCTION,
    FILE_NAME,
    LINE,
    SITE,
    FIELDS,
    NAMED_ARGUMENTS,
    WEIGHT,
    ERROR,
};

static const struct sql_column columns[] = {
    SQL_THREAD_COLUMNS,
    [TIME] = {"time_ns", CELL_TIME, ROLE_TIME},
    [DEPTH] = {"depth", CELL_ID, ROLE_NONE},
    [EVENT] = {"event", CELL_TEXT, ROLE_NONE},
    [FUNCTION] = {"function", CELL_NAME, ROLE_FUNCTION},
    [FILE_NAME] = {"file", CELL_PATH, ROLE_NONE},
    [LINE] = {"line", CELL_ID, ROLE_NONE},
    [SITE] = {"site", CELL_ID, ROLE_NONE},
    [FIELDS] = {"fields", CELL_JSON, ROLE_NONE},
    [NAMED_ARGUMENTS] = {"named_arguments", CELL_JSON, ROLE_NONE},
    [WEIGHT] = {"weight", CELL_COUNT, ROLE_NONE},
    [ERROR] = {"error_ns", CELL_DURATION, ROLE_NONE},
    {},
};

struct cursor {
    const struct sql_scope *scope;
    GArray *refs;
    struct timeline *timeline;
    struct timeline_cursor *timeline_cursor;
    const struct chunk_ref *ref; /* the chunk of the last row */
    int64_t chunk_id;            /* the id of `ref` */
    GHashTable *module_positions;
    GString *fields;
    bool has_noted_estimates;
};

static void *open_events(const struct sql_scope *scope)
{
    struct cursor *cursor = g_new0(struct cursor, 1);
    cursor->scope = scope;
    cursor->refs = require_chunks(scope->selection);
    cursor->timeline = timeline_new(scope->selection, cursor->refs, true);
    cursor->module_positions = g_hash_table_new(NULL, NULL);
    cursor->fields = g_string_new(NULL);
    return cursor;
}

static void close_events(void *data)
{
    struct cursor *cursor = data;
    timeline_free(cursor->timeline);
    g_array_unref(cursor->refs);
    g_hash_table_unref(cursor->module_positions);
    g_string_free(cursor->fields, TRUE);
    g_free(cursor);
}

static bool advance_cursor(void *data, int64_t *row_id)
{
    struct cursor *cursor = data;
    const struct sql_scope *scope = cursor->scope;
    struct timeline_cursor *timeline_cursor = cursor->timeline_cursor =
        read_next_event(cursor->timeline, scope->selection, scope->catalog, scope->max_depth);
    if (!timeline_cursor)
        return false;
    if (cursor->ref != timeline_cursor->ref)
        cursor->chunk_id =
            sql_get_chunk_id(scope->selection->trace, cursor->ref = timeline_cursor->ref);
    *row_id = sql_get_op_id(cursor->chunk_id, &timeline_cursor->iterator);
    return true;
}

static struct cell get_site_id(struct cursor *cursor, const struct chunk_op *op)
{
    const GArray *hashes = catalog_get_modules(cursor->scope->catalog);
    for (size_t i = g_hash_table_size(cursor->module_positions); i < hashes->len; i++)
        g_hash_table_insert(cursor->module_positions, (void *)g_array_index(hashes, uint64_t, i),
                            (void *)(i + 1));
    size_t number = (size_t)g_hash_table_lookup(cursor->module_positions, (void *)op->module);
    return number ? make_number_cell(sql_get_site_id(number - 1, op->site)) : (struct cell){0};
}

static struct cell read_site_column(struct cursor *cursor, int column)
{
    struct catalog *catalog = cursor->scope->catalog;
    const struct step *step = &cursor->timeline_cursor->step;
    const struct site *site = get_event_site(catalog, cursor->timeline_cursor);
    uint64_t key;
    switch (column) {
    case EVENT:
        return make_text_cell(get_event_name(step->kind, site));
    case FUNCTION:
        key = get_event_function(cursor->timeline_cursor, site);
        return make_text_cell(key ? function_get_name(catalog, catalog_get_function(catalog, key))
                                  : NULL);
    case FILE_NAME:
        return make_text_cell(site_is_annotation(site) ? NULL
                                                       : site_get_source_location(site).file);
    case LINE:
        return make_nonzero_cell(site_get_source_location(site).line);
    case SITE:
        return get_site_id(cursor, step->op);
    case NAMED_ARGUMENTS: {
        g_autofree char *text = format_named_arguments(site, step->words);
        return make_text_cell(text ? g_string_assign(cursor->fields, text)->str : NULL);
    }
    default:
        append_fields(g_string_truncate(cursor->fields, 0), site, step->words, FIELDS_JSON);
        return make_text_cell(cursor->fields->str);
    }
}

static struct cell read_column(void *data, int column)
{
    struct cursor *cursor = data;
    const struct timeline_cursor *timeline_cursor = cursor->timeline_cursor;
    if (column == TIME && timeline_cursor->step.error_ns && !cursor->has_noted_estimates) {
        add_estimate_note(cursor->scope->selection->trace);
        cursor->has_noted_estimates = true;
    }
    if (column == ERROR)
        return make_error_cell(timeline_cursor->step.error_ns);
    if (column == TIME)
        return make_number_cell(timeline_cursor->step.time_ns);
    if (column == DEPTH)
        return make_number_cell(
            chunk_iterator_get_depth(&timeline_cursor->iterator, &timeline_cursor->step));
    if (column == WEIGHT)
        return make_number_cell(timeline_cursor->chunk->weight);
    return column < TIME ? sql_make_thread_cell(timeline_cursor->ref->thread, column)
                         : read_site_column(cursor, column);
}

const struct sql_table events_table = {
    .name = "events",
    .summary = "Every event, in order of time",
    .columns = columns,
    .open = open_events,
    .next = advance_cursor,
    .column = read_column,
    .close = close_events,
    .in_time_order = true,
};
