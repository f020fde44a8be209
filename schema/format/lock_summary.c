#include "schema/format/lock_summary.h"

#include "schema/format/interval_summary.pb-c.h"
#include "schema/format/packing.h"

enum {
    MAX_FRAMES = 1 << 16,
    /* Of the rows with an address, so many are kept when there are MAX_ROWS, and in a blob. */
    KEPT_ROWS = 1 << 12,
    MAX_ROWS = 1 << 15,
    ROW_WORD_COUNT = 11,
};

void interval_stats_merge(struct interval_stats *into, const struct interval_stats *from)
{
    if (!into->count || from->max_ns > into->max_ns) {
        into->max_ns = from->max_ns;
        into->max_at_ns = from->max_at_ns;
    }
    into->ns += from->ns;
    into->count += from->count;
    into->unfinished_count += from->unfinished_count;
}

static guint hash_frame(const void *key)
{
    const struct lock_frame *frame = key;
    return frame->function + (uint64_t)frame->caller * 0x9e3779b1U;
}

static gboolean is_same_frame(const void *left, const void *right)
{
    const struct lock_frame *a = left, *b = right;
    return a->function == b->function && a->caller == b->caller;
}

static guint hash_row(const void *key)
{
    const struct lock_row *row = key;
    return (guint)(row->address >> 3) + row->kind + row->waiter * 0x9e3779b1U +
           row->holder * 0x85ebca6bU;
}

static gboolean has_same_key(const void *left, const void *right)
{
    const struct lock_row *a = left, *b = right;
    return a->address == b->address && a->waiter == b->waiter && a->holder == b->holder &&
           a->kind == b->kind && a->mode == b->mode;
}

struct lock_summary *lock_summary_new(void)
{
    struct lock_summary *summary = g_new(struct lock_summary, 1);
    *summary = (struct lock_summary){
        .frames = g_ptr_array_new_with_free_func(g_free),
        .frame_set = g_hash_table_new(hash_frame, is_same_frame),
        .rows = g_hash_table_new_full(hash_row, has_same_key, g_free, NULL),
        .open_rows = g_array_new(FALSE, FALSE, sizeof(struct lock_row)),
    };
    g_ptr_array_set_size(summary->frames, LOCK_FIRST_FRAME);
    return summary;
}

void lock_summary_free(struct lock_summary *summary)
{
    if (!summary)
        return;
    g_hash_table_unref(summary->frame_set);
    g_ptr_array_unref(summary->frames);
    g_hash_table_unref(summary->rows);
    g_array_unref(summary->open_rows);
    g_free(summary);
}

uint32_t lock_summary_push_call(struct lock_summary *summary, uint32_t caller, uint64_t function)
{
    struct lock_frame key = {function, caller, summary->frames->len};
    struct lock_frame *frame = g_hash_table_lookup(summary->frame_set, &key);
    if (!frame && key.index >= MAX_FRAMES) {
        key.caller = LOCK_STACK_EMPTY;
        frame = g_hash_table_lookup(summary->frame_set, &key);
    }
    if (!frame) {
        g_ptr_array_add(summary->frames, frame = g_memdup2(&key, sizeof key));
        g_hash_table_add(summary->frame_set, frame);
    }
    return frame->index;
}

static void merge_row(struct lock_summary *summary, const struct lock_row *row)
{
    struct lock_row *existing = g_hash_table_lookup(summary->rows, row);
    if (!existing) {
        g_hash_table_add(summary->rows, g_memdup2(row, sizeof *row));
        return;
    }
    interval_stats_merge(&existing->stats, &row->stats);
    existing->failed_count += row->failed_count;
}

/* Waits for locks first, then the longest first. */
static int compare_importance(const void *left, const void *right)
{
    const struct lock_row *a = *(const struct lock_row *const *)left;
    const struct lock_row *b = *(const struct lock_row *const *)right;
    int order = (a->kind == LOCK_ROW_HOLDS || a->mode == WAIT_CONDITION) -
                (b->kind == LOCK_ROW_HOLDS || b->mode == WAIT_CONDITION);
    return order ? order : (a->stats.ns < b->stats.ns) - (a->stats.ns > b->stats.ns);
}

/* Gives OTHER_LOCKS_ADDRESS to all but the KEPT_ROWS most important rows. */
static void fold_minor_rows(struct lock_summary *summary)
{
    guint count;
    g_autofree void **rows = g_hash_table_get_keys_as_array(summary->rows, &count);
    if (count > KEPT_ROWS)
        qsort(rows, count, sizeof *rows, compare_importance);
    for (size_t i = KEPT_ROWS; i < count; i++) {
        struct lock_row row = *(struct lock_row *)rows[i];
        if (row.address == OTHER_LOCKS_ADDRESS)
            continue;
        g_hash_table_remove(summary->rows, &row);
        row.address = OTHER_LOCKS_ADDRESS;
        merge_row(summary, &row);
    }
}

void lock_summary_add_row(struct lock_summary *summary, const struct lock_row *row)
{
    guint previous_count = g_hash_table_size(summary->rows);
    merge_row(summary, row);
    guint count = g_hash_table_size(summary->rows);
    if (count > previous_count && count % MAX_ROWS == 0)
        fold_minor_rows(summary);
}

/* A blob has only the frames that its rows use. */
struct encoder {
    const struct lock_summary *summary;
    uint32_t *stacks; /* by stack of the summary: that of the blob, or 0 */
    GArray *callers, *functions;
    GArray *unencoded_stacks; /* scratch */
};

static uint32_t encode_stack(struct encoder *encoder, uint32_t stack)
{
    struct lock_frame *const *frames = (struct lock_frame **)encoder->summary->frames->pdata;
    GArray *unencoded = g_array_set_size(encoder->unencoded_stacks, 0);
    for (uint32_t next = stack; next && !encoder->stacks[next]; next = frames[next]->caller)
        g_array_append_val(unencoded, next);
    for (size_t i = unencoded->len; i--;) {
        const struct lock_frame *frame = frames[g_array_index(unencoded, uint32_t, i)];
        encoder->stacks[frame->index] = LOCK_FIRST_FRAME + encoder->callers->len;
        g_array_append_vals(encoder->callers, &encoder->stacks[frame->caller], 1);
        g_array_append_vals(encoder->functions, &frame->function, 1);
    }
    return encoder->stacks[stack];
}

static void encode_row(struct encoder *encoder, const struct lock_row *row, GArray *words)
{
    uint32_t waiter = encode_stack(encoder, row->waiter);
    uint32_t holder = encode_stack(encoder, row->holder);
    const struct interval_stats *stats = &row->stats;
    const uint64_t values[ROW_WORD_COUNT] = {
        row->kind,        row->mode,    row->address,  waiter,           holder,
        stats->ns,        stats->count, stats->max_ns, stats->max_at_ns, stats->unfinished_count,
        row->failed_count};
    g_array_append_vals(words, values, ROW_WORD_COUNT);
}

GBytes *lock_summary_take_blob(struct lock_summary *summary)
{
    fold_minor_rows(summary);
    g_autofree uint32_t *stacks = g_new0(uint32_t, summary->frames->len);
    g_autoptr(GArray) callers = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    g_autoptr(GArray) functions = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    g_autoptr(GArray) unencoded_stacks = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    g_autoptr(GArray) words = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    g_autoptr(GArray) open_words = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    struct encoder encoder = {summary, stacks, callers, functions, unencoded_stacks};
    stacks[LOCK_STACK_EMPTY] = LOCK_STACK_EMPTY;
    GHashTableIter rows;
    g_hash_table_iter_init(&rows, summary->rows);
    for (void *row; g_hash_table_iter_next(&rows, &row, NULL);)
        encode_row(&encoder, row, words);
    for (size_t i = 0; i < summary->open_rows->len; i++)
        encode_row(&encoder, &g_array_index(summary->open_rows, struct lock_row, i), open_words);

    Instr__LockSummary message = INSTR__LOCK_SUMMARY__INIT;
    message.n_frame_caller = message.n_frame_function = callers->len;
    message.frame_caller = (uint32_t *)callers->data;
    message.frame_function = (uint64_t *)functions->data;
    message.n_rows = words->len;
    message.rows = (uint64_t *)words->data;
    message.n_open_rows = open_words->len;
    message.open_rows = (uint64_t *)open_words->data;
    message.has_estimated_holders = summary->has_estimated_holders;
    GByteArray *out = g_byte_array_new();
    pack_message(out, &message.base);
    g_hash_table_remove_all(summary->rows);
    g_array_set_size(summary->open_rows, 0);
    summary->has_estimated_holders = false;
    return g_byte_array_free_to_bytes(out);
}

/* `stacks` maps the `stack_count` stacks of the blob to those of the summary. */
static bool decode_rows(GArray *rows, const uint64_t *words, size_t word_count,
                        const uint32_t *stacks, size_t stack_count)
{
    for (size_t i = 0; i + ROW_WORD_COUNT <= word_count; i += ROW_WORD_COUNT) {
        const uint64_t *values = words + i;
        if (values[0] >= LOCK_ROW_KIND_COUNT || values[1] > WAIT_CONDITION ||
            values[3] >= stack_count || values[4] >= stack_count)
            return false;
        struct lock_row row = {
            values[0],         values[1],
            values[2],         stacks[values[3]],
            stacks[values[4]], {values[5], values[6], values[7], values[8], values[9]},
            values[10]};
        g_array_append_val(rows, row);
    }
    return word_count % ROW_WORD_COUNT == 0;
}

bool lock_summary_add_blob(struct lock_summary *summary, GBytes *data)
{
    size_t size;
    const uint8_t *bytes = g_bytes_get_data(data, &size);
    g_autoptr(Arena) arena = NULL;
    const Instr__LockSummary *message =
        unpack_message(&instr__lock_summary__descriptor, &bytes, &size, &arena, NULL);
    if (!message || message->n_frame_caller != message->n_frame_function)
        return false;
    size_t stack_count = LOCK_FIRST_FRAME + message->n_frame_caller;
    g_autofree uint32_t *stacks = g_new0(uint32_t, stack_count);
    stacks[LOCK_STACK_EMPTY] = LOCK_STACK_EMPTY;
    for (size_t i = 0; i < message->n_frame_caller; i++) {
        uint32_t caller = message->frame_caller[i];
        if (caller == LOCK_STACK_UNKNOWN || caller >= LOCK_FIRST_FRAME + i)
            return false;
        stacks[LOCK_FIRST_FRAME + i] =
            lock_summary_push_call(summary, stacks[caller], message->frame_function[i]);
    }
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(struct lock_row));
    if (!decode_rows(rows, message->rows, message->n_rows, stacks, stack_count) ||
        !decode_rows(g_array_set_size(summary->open_rows, 0), message->open_rows,
                     message->n_open_rows, stacks, stack_count))
        return false;
    for (size_t i = 0; i < rows->len; i++)
        lock_summary_add_row(summary, &g_array_index(rows, struct lock_row, i));
    summary->has_estimated_holders |= message->has_estimated_holders;
    return true;
}

GBytes *lock_summary_merge(GBytes *const *parts, size_t count)
{
    g_autoptr(LockSummary) summary = lock_summary_new();
    for (size_t i = 0; i < count; i++)
        if (!lock_summary_add_blob(summary, parts[i]))
            return NULL;
    return lock_summary_take_blob(summary);
}
