/* blocks: a row per heap block, in the order they end. */
#include "cli/sql/row_ids.h"
#include "schema/analysis/base/scope.h"
#include "schema/analysis/memory/replay.h"

// clang-format off
enum { TIME = SQL_THREAD_COLUMN_COUNT, FREED, FREED_BY, ADDRESS, SIZE, LIBC, SPAN, STACK, LOCATION };
// clang-format on

static const struct sql_column columns[] = {
    SQL_THREAD_COLUMNS,
    [TIME] = {"time_ns", CELL_TIME, ROLE_TIME},
    [FREED] = {"freed_ns", CELL_TIME, ROLE_END},
    [FREED_BY] = {"freed_by", CELL_ID, ROLE_NONE},
    [ADDRESS] = {"address", CELL_ID, ROLE_NONE},
    [SIZE] = {"size", CELL_COUNT, ROLE_NONE},
    [LIBC] = {"libc", CELL_FLAG, ROLE_NONE},
    [SPAN] = {"span", CELL_TEXT, ROLE_NONE},
    [STACK] = {"stack", CELL_TEXT, ROLE_NONE},
    [LOCATION] = SQL_LOCATION_COLUMNS,
    {},
};

struct row {
    struct block block; /* its `user` is the row id */
    struct block_end end;
};

struct cursor {
    const struct sql_scope *scope;
    struct replay *replay;
    GArray *rows; /* struct row: the blocks that the latest event has ended */
    size_t next_index;
    bool has_more;
    char *stack;
};

static void on_block_allocated(struct block *block, void *data)
{
    const struct replay *replay = ((const struct cursor *)data)->replay;
    block->user = (void *)sql_get_op_id(
        sql_get_chunk_id(replay->selection->trace, replay->timeline_cursor->ref),
        &replay->timeline_cursor->iterator);
}

static void on_block_ended(struct block *block, struct block_end end, void *data)
{
    struct cursor *cursor = data;
    const struct selection *selection = cursor->scope->selection;
    if (window_contains_time(selection->window, block->allocated_ns) &&
        selection_has_thread(selection, block->thread) &&
        stack_is_selected(block->stack, selection))
        g_array_append_val(cursor->rows, ((struct row){*block, end}));
}

static void *open_blocks(const struct sql_scope *scope)
{
    struct cursor *cursor = g_new(struct cursor, 1);
    *cursor = (struct cursor){
        scope,
        replay_heap(scope->selection, scope->catalog,
                    (struct heap_listener){on_block_allocated, on_block_ended, .data = cursor}),
        g_array_new(FALSE, FALSE, sizeof(struct row)), .has_more = true};
    return cursor;
}

static void close_blocks(void *data)
{
    struct cursor *cursor = data;
    replay_free(cursor->replay);
    g_array_unref(cursor->rows);
    g_free(cursor->stack);
    g_free(cursor);
}

static bool advance_cursor(void *data, int64_t *row_id)
{
    struct cursor *cursor = data;
    while (cursor->next_index == cursor->rows->len) {
        if (!cursor->has_more)
            return false;
        g_array_set_size(cursor->rows, cursor->next_index = 0);
        cursor->has_more = replay_advance(cursor->replay);
    }
    *row_id = (int64_t)g_array_index(cursor->rows, struct row, cursor->next_index++).block.user;
    return true;
}

static struct cell read_block(void *data, int column)
{
    struct cursor *cursor = data;
    const struct row *row = &g_array_index(cursor->rows, struct row, cursor->next_index - 1);
    const struct block *block = &row->block;
    struct stacks *stacks = cursor->replay->stacks;
    if (column < TIME)
        return sql_make_thread_cell(block->thread, column);
    if (column >= LOCATION)
        return sql_make_location_cell(cursor->scope->catalog,
                                      stack_get_user_location(stacks, block->stack),
                                      column - LOCATION);
    if (column == STACK) {
        g_free(cursor->stack);
        return make_text_cell(cursor->stack = format_stack(stacks, block->stack, false));
    }
    return (struct cell[]){
        [TIME] = make_number_cell(block->allocated_ns),
        [FREED] = make_optional_cell(row->end.thread, row->end.time_ns),
        [FREED_BY] = make_nonzero_cell(row->end.thread ? row->end.thread->id : 0),
        [ADDRESS] = make_number_cell(block->address),
        [SIZE] = make_number_cell(block->size),
        [LIBC] = make_number_cell(block->is_libc_owned),
        [SPAN] = make_text_cell(block->span),
    }[column];
}

const struct sql_table blocks_table = {
    .name = "blocks",
    .summary = "Every heap block, with who made it and when it was freed",
    .columns = columns,
    .open = open_blocks,
    .next = advance_cursor,
    .column = read_block,
    .close = close_blocks,
};
