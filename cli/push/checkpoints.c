
#include "cli/push/checkpoints.h"

#include <inttypes.h>

/* A struct checkpoint: its chunks, its totals, pairs of thread and chunk, and its gaps. */
#define STATE_TYPE "(xayatat)"
#define STATE_FORMAT "(x@ay@at@at)"

static GVariant *encode_hash_table(GHashTable *table, bool with_values)
{
    g_autoptr(GArray) words = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, table);
    for (void *key, *value; g_hash_table_iter_next(&entries, &key, &value);)
        g_array_append_vals(words, (uint64_t[]){(uint64_t)key, (uint64_t)value}, 1 + with_values);
    return g_variant_new_fixed_array(G_VARIANT_TYPE_UINT64, words->data, words->len,
                                     sizeof(uint64_t));
}

static void decode_hash_table(GHashTable *table, GVariant *variant, bool with_values)
{
    size_t count;
    const uint64_t *words = g_variant_get_fixed_array(variant, &count, sizeof *words);
    for (size_t i = 0; i + with_values < count; i += 1 + with_values)
        g_hash_table_insert(table, (void *)words[i], (void *)words[i + with_values]);
}

static char *checkpoint_encode(const struct checkpoint *checkpoint)
{
    g_autoptr(GBytes) totals = summary_encode(checkpoint->totals);
    g_autoptr(GVariant) state = g_variant_ref_sink(
        g_variant_new(STATE_FORMAT, checkpoint->chunks,
                      g_variant_new_from_bytes(G_VARIANT_TYPE_BYTESTRING, totals, TRUE),
                      encode_hash_table(checkpoint->next_chunks, true),
                      encode_hash_table(checkpoint->gaps, false)));
    return g_base64_encode(g_variant_get_data(state), g_variant_get_size(state));
}

static bool checkpoint_decode(struct checkpoint *checkpoint, const char *text)
{
    size_t size;
    guchar *bytes = g_base64_decode(text, &size);
    g_autoptr(GVariant) state = g_variant_ref_sink(
        g_variant_new_from_data(G_VARIANT_TYPE(STATE_TYPE), bytes, size, FALSE, g_free, bytes));
    g_autoptr(GVariant) totals = NULL, next_chunks = NULL, gaps = NULL;
    g_variant_get(state, STATE_FORMAT, &checkpoint->chunks, &totals, &next_chunks, &gaps);
    decode_hash_table(checkpoint->next_chunks, next_chunks, true);
    decode_hash_table(checkpoint->gaps, gaps, false);
    return g_variant_get_size(totals) &&
           summary_add_encoded(checkpoint->totals, g_variant_get_data(totals),
                               g_variant_get_size(totals), NULL);
}

void checkpoint_clear(struct checkpoint *checkpoint)
{
    g_clear_pointer(&checkpoint->totals, summary_free);
    g_clear_pointer(&checkpoint->next_chunks, g_hash_table_unref);
    g_clear_pointer(&checkpoint->gaps, g_hash_table_unref);
}

static void checkpoint_reset(struct checkpoint *checkpoint)
{
    checkpoint_clear(checkpoint);
    *checkpoint = (struct checkpoint){0, summary_new(), g_hash_table_new(NULL, NULL),
                                      g_hash_table_new(NULL, NULL)};
}

void checkpoint_send(const struct run_upload *upload)
{
    struct insert_buffer *row = &upload->push->buffer;
    g_autofree char *state = checkpoint_encode(&upload->sent);
    row_begin(row, TABLE_CHECKPOINTS);
    row_add_text(row, "run", upload->key);
    row_add_number(row, "batch", upload->batch);
    row_add_text(row, "fingerprint", upload->fingerprint);
    row_add_text(row, "state", state);
    row_end(row);
}

/* A SELECT about several runs. Each row of the result starts with a run's key. */
struct lookup {
    unsigned column_count;
    const char *columns, *table;
    bool is_per_batch; /* it selects the batch to send, not the whole run */
    void (*parse_row)(struct run_upload *upload, char *const *row);
};

static uint64_t parse_number(const char *text)
{
    return (uint64_t)g_ascii_strtoll(text, NULL, 10);
}

static void parse_fingerprint_row(struct run_upload *upload, char *const *row)
{
    upload->is_current |= g_str_equal(row[1], upload->fingerprint);
}

/* After a shard is added, two shards can have a checkpoint, and the latest applies. */
static void parse_state_row(struct run_upload *upload, char *const *row)
{
    if (parse_number(row[1]) + 1 < upload->batch)
        return;
    upload->batch = parse_number(row[1]) + 1;
    checkpoint_reset(&upload->sent);
    if (!checkpoint_decode(&upload->sent, row[2]) && !upload->push->server.error)
        fail(&upload->push->server.error, "the server's receipt for the run %s is damaged",
             upload->key);
}

static void parse_stale_key_row(struct run_upload *upload, char *const *row)
{
    struct minute_key key = {parse_number(row[1]), parse_number(row[2]), parse_number(row[3])};
    g_hash_table_add(upload->stale_keys, g_memdup2(&key, sizeof key));
}

/* A term for each batch number, since a server is slow to plan one for each run. */
static GString *build_condition(GHashTable *by_key, bool is_per_batch)
{
    g_autoptr(GHashTable) lists = g_hash_table_new(NULL, NULL);
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, by_key);
    for (struct run_upload *upload; g_hash_table_iter_next(&entries, NULL, (void **)&upload);) {
        void *batch = (void *)(is_per_batch ? upload->batch : 0);
        GString *list = g_hash_table_lookup(lists, batch);
        if (!list)
            g_hash_table_insert(lists, batch, list = g_string_new(NULL));
        g_string_append_printf(list, "%s'%s'", list->len ? "," : "", upload->key);
    }
    GString *condition = g_string_new(NULL);
    g_hash_table_iter_init(&entries, lists);
    for (void *batch, *list; g_hash_table_iter_next(&entries, &batch, &list);) {
        g_autofree char *keys = g_string_free(list, FALSE);
        g_string_append_printf(condition, "%srun IN (%s)", condition->len ? " OR " : "", keys);
        if (is_per_batch)
            g_string_append_printf(condition, " AND batch = %" PRIu64, (uint64_t)batch);
    }
    return condition;
}

/* Runs `lookup` for the uploads whose `is_current` is false. */
static void run_lookup(struct push *push, const GPtrArray *uploads, struct lookup lookup)
{
    g_autoptr(GHashTable) by_key = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < uploads->len; i++) {
        struct run_upload *upload = uploads->pdata[i];
        if (!upload->is_current)
            g_hash_table_insert(by_key, upload->key, upload);
    }
    if (!g_hash_table_size(by_key))
        return;
    g_autoptr(GString) condition = build_condition(by_key, lookup.is_per_batch);
    g_autoptr(GPtrArray) rows =
        clickhouse_select(&push->server, lookup.column_count, "SELECT run, %s FROM %s.%s WHERE %s",
                          lookup.columns, push->server.database, lookup.table, condition->str);
    for (size_t i = 0; i < rows->len; i++) {
        struct run_upload *upload = g_hash_table_lookup(by_key, *(GStrv)rows->pdata[i]);
        if (upload)
            lookup.parse_row(upload, rows->pdata[i]);
    }
}

static guint hash_key(const void *key)
{
    return (guint)module_hash(key, sizeof(struct minute_key));
}

static gboolean are_keys_equal(const void *a, const void *b)
{
    return !memcmp(a, b, sizeof(struct minute_key));
}

static GHashTable *minute_keys_new(void)
{
    return g_hash_table_new_full(hash_key, are_keys_equal, g_free, NULL);
}

void checkpoints_fetch(struct push *push, const GPtrArray *uploads)
{
    static const char checkpoint_table[] = "receipts_rows FINAL";
    for (size_t i = 0; i < uploads->len; i++) {
        struct run_upload *upload = uploads->pdata[i];
        upload->batch = 1;
        upload->stale_keys = minute_keys_new();
        checkpoint_reset(&upload->sent);
    }
    run_lookup(push, uploads,
               (struct lookup){2, "fingerprint", checkpoint_table, false, parse_fingerprint_row});
    run_lookup(push, uploads,
               (struct lookup){3, "batch, state", checkpoint_table, false, parse_state_row});
    run_lookup(push, uploads,
               (struct lookup){4, "intDiv(toUInt32(minute), 60), function_key, part",
                               "function_minutes_rows", true, parse_stale_key_row});
}
