/* Encodes and decodes the blob of a summary: zstd frames, each with a Summary message. */
#include "schema/format/store.pb-c.h"
#include "schema/format/summary.h"

enum { SLOW_CALL_WORDS = 4 }; /* in FunctionSummary.slow_call_words */

/* Concatenated protobuf messages merge, so each part is packed separately and the whole message is
 * never built. */
static void append_part(GByteArray *out, const Instr__Summary *message)
{
    size_t start = out->len;
    g_byte_array_set_size(out, start + instr__summary__get_packed_size(message));
    instr__summary__pack(message, out->data + start);
}

/* Fills `pairs` as FunctionSummary.sparse_buckets, and returns the number of values in it. */
static size_t encode_buckets(const struct histogram *histogram, uint64_t *pairs)
{
    size_t size = 0;
    for (uint32_t i = 0, next_bucket = 0; i < histogram->length; i++) {
        if (!histogram->counts[i])
            continue;
        pairs[size++] = histogram->first + i - next_bucket;
        pairs[size++] = histogram->counts[i];
        next_bucket = histogram->first + i + 1;
    }
    return size;
}

static void encode_slow_calls(const struct function_summary *entry, uint64_t *words)
{
    for (uint32_t i = 0; i < entry->slow_count; i++, words += SLOW_CALL_WORDS) {
        const struct slow_call *call = &entry->slowest[i];
        words[0] = call->duration_ns;
        words[1] = call->start_ns ^ (i ? call[-1].start_ns : 0);
        words[2] = call->thread;
        words[3] = call->error_ns;
    }
}

/* Fills `words` as FunctionSummary.slow_call_states, and returns their number. */
static size_t encode_slow_call_states(const struct function_summary *entry, uint64_t *words)
{
    size_t size = 0;
    for (uint32_t i = 0; i < entry->slow_count; i++) {
        const struct slow_call *call = &entry->slowest[i];
        words[size] =
            call->has_states ? 1 + thread_states_encode(&call->states, words + size + 1) : 0;
        size += MAX(words[size], 1);
    }
    return size;
}

static void append_entry(GByteArray *out, const struct function_summary *entry)
{
    uint64_t pairs[2 * HISTOGRAM_BUCKETS], words[SUMMARY_SLOWEST * SLOW_CALL_WORDS];
    uint64_t weight_pairs[2 * HISTOGRAM_BUCKETS];
    uint64_t self_states[THREAD_STATE_WORDS], total_states[THREAD_STATE_WORDS];
    uint64_t slow_call_states[SUMMARY_SLOWEST * (1 + THREAD_STATE_WORDS)];
    encode_slow_calls(entry, words);
    Instr__FunctionSummary function = INSTR__FUNCTION_SUMMARY__INIT, *functions = &function;
    function.function = entry->function;
#define ENCODE_SUM(field) function.field = entry->field;
    FUNCTION_SUMMARY_SUMS(ENCODE_SUM)
    function.n_sparse_buckets = encode_buckets(&entry->latencies, pairs);
    function.sparse_buckets = pairs;
    function.n_untimed_weights = encode_buckets(&entry->untimed_weights, weight_pairs);
    function.untimed_weights = weight_pairs;
    function.has_subtracted_cost = entry->has_subtracted_cost;
    function.n_slow_call_words = (size_t)entry->slow_count * SLOW_CALL_WORDS;
    function.slow_call_words = words;
    function.has_states = !entry->lacks_states;
    function.n_self_states = thread_states_encode(&entry->self_states, self_states);
    function.self_states = self_states;
    function.n_total_states = thread_states_encode(&entry->total_states, total_states);
    function.total_states = total_states;
    function.n_slow_call_states = encode_slow_call_states(entry, slow_call_states);
    function.slow_call_states = slow_call_states;
    Instr__Summary message = INSTR__SUMMARY__INIT;
    message.n_functions = 1;
    message.functions = &functions;
    append_part(out, &message);
}

static void append_site_counts(void *module, void *table, void *out)
{
    g_autofree uint32_t *sites = g_new(uint32_t, g_hash_table_size(table));
    g_autofree uint64_t *counts = g_new(uint64_t, g_hash_table_size(table));
    Instr__SiteCounts part = INSTR__SITE_COUNTS__INIT, *parts = &part;
    part.module = (uint64_t)module;
    part.sites = sites;
    part.counts = counts;
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, table);
    for (void *site, *count; g_hash_table_iter_next(&entries, &site, &count);) {
        sites[part.n_sites++] = GPOINTER_TO_UINT(site);
        counts[part.n_counts++] = (uint64_t)count;
    }
    Instr__Summary message = INSTR__SUMMARY__INIT;
    message.n_modules = 1;
    message.modules = &parts;
    append_part(out, &message);
}

GBytes *summary_encode(const struct summary *summary)
{
    enum { FRAME_SIZE = 1 << 20 }; /* keeps parsing memory flat however many functions there are */
    GByteArray *out = g_byte_array_new();
    g_autoptr(GByteArray) plain = g_byte_array_new();
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, summary->functions);
    for (struct function_summary *entry; g_hash_table_iter_next(&entries, NULL, (void **)&entry);) {
        if (plain->len >= FRAME_SIZE) {
            pack_bytes(out, plain->data, plain->len, PACK_MATCHES);
            g_byte_array_set_size(plain, 0);
        }
        append_entry(plain, entry);
    }
    g_hash_table_foreach(summary->sites, append_site_counts, plain);
    pack_bytes(out, plain->data, plain->len, PACK_MATCHES);
    return g_byte_array_free_to_bytes(out);
}

/* False if a bucket is out of range. */
static bool add_sparse_buckets(struct histogram *histogram, const uint64_t *pairs, size_t size)
{
    if (!size)
        return true;
    uint64_t end = 0;
    for (size_t i = 0; i < size; i += 2)
        end += MIN(pairs[i], HISTOGRAM_BUCKETS) + 1;
    if (size % 2 || end > HISTOGRAM_BUCKETS)
        return false;
    histogram_reserve(histogram, pairs[0], end);
    for (size_t i = 0, bucket = 0; i < size; i += 2, bucket++) {
        bucket += pairs[i];
        histogram->counts[bucket - histogram->first] += pairs[i + 1];
    }
    return true;
}

static bool add_slow_calls(struct function_summary *entry, const Instr__FunctionSummary *function)
{
    const uint64_t *words = function->slow_call_words, *state_words = function->slow_call_states;
    size_t size = function->n_slow_call_words, state_word_count = function->n_slow_call_states;
    if (size % SLOW_CALL_WORDS || size / SLOW_CALL_WORDS > SUMMARY_SLOWEST)
        return false;
    for (uint64_t i = 0, start_ns = 0, next = 0; i < size; i += SLOW_CALL_WORDS) {
        start_ns ^= words[i + 1];
        struct slow_call call = {words[i], start_ns, (int64_t)words[i + 2],
                                 .error_ns = words[i + 3]};
        uint64_t length = next < state_word_count ? state_words[next] : 0;
        if (length && length > state_word_count - next)
            return false;
        call.has_states = length;
        if (length)
            call.states = thread_states_decode(state_words + next + 1, length - 1);
        next += MAX(length, 1);
        function_summary_add_slow_call(entry, call);
    }
    return true;
}

/* Formats 1 and 2 have a dense histogram, and a message for each slow call. */
static bool add_legacy_latencies(struct function_summary *entry,
                                 const Instr__FunctionSummary *function)
{
    if (function->n_slowest > SUMMARY_SLOWEST ||
        function->first_bucket + function->n_buckets > HISTOGRAM_BUCKETS)
        return false;
    histogram_merge(&entry->latencies, &(struct histogram){function->first_bucket,
                                                           function->n_buckets, function->buckets});
    for (size_t i = 0; i < function->n_slowest; i++) {
        const Instr__SlowCall *call = function->slowest[i];
        function_summary_add_slow_call(entry, (struct slow_call){call->duration_ns, call->start_ns,
                                                                 .thread = (int64_t)call->thread});
    }
    return true;
}

static bool add_function_message(struct summary *summary, const Instr__FunctionSummary *function)
{
    struct function_summary *entry = summary_get_entry(summary, function->function);
#define DECODE_SUM(field) entry->field += function->field;
    FUNCTION_SUMMARY_SUMS(DECODE_SUM)
    entry->has_subtracted_cost |= function->has_subtracted_cost;
    entry->lacks_states |= !function->has_states;
    struct slice_states states = {
        thread_states_decode(function->self_states, function->n_self_states),
        thread_states_decode(function->total_states, function->n_total_states)};
    thread_states_add(&entry->self_states, &states.self);
    thread_states_add(&entry->total_states, &states.total);
    return add_sparse_buckets(&entry->latencies, function->sparse_buckets,
                              function->n_sparse_buckets) &&
           add_sparse_buckets(&entry->untimed_weights, function->untimed_weights,
                              function->n_untimed_weights) &&
           add_slow_calls(entry, function) && add_legacy_latencies(entry, function);
}

static bool add_site_counts(struct summary *summary, const Instr__SiteCounts *part)
{
    if (part->n_sites != part->n_counts)
        return false;
    for (size_t i = 0; i < part->n_sites; i++)
        summary_count_site(summary, part->module, part->sites[i], part->counts[i]);
    return true;
}

static bool add_frames(struct summary *summary, const uint8_t *data, size_t size, GError **error)
{
    do {
        g_autoptr(Arena) arena = NULL;
        const Instr__Summary *message =
            unpack_message(&instr__summary__descriptor, &data, &size, &arena, error);
        if (!message)
            return false;
        for (size_t i = 0; i < message->n_functions; i++)
            if (!add_function_message(summary, message->functions[i]))
                return fail(error,
                            "summary: function %zu has invalid slow calls or histogram buckets", i);
        for (size_t i = 0; i < message->n_modules; i++)
            if (!add_site_counts(summary, message->modules[i]))
                return fail(error, "summary: module %zu has %zu sites but %zu counts", i,
                            message->modules[i]->n_sites, message->modules[i]->n_counts);
    } while (size);
    return true;
}

bool summary_add_encoded(struct summary *summary, const uint8_t *data, size_t size, GError **error)
{
    g_autoptr(Summary) decoded = summary_new();
    if (!add_frames(decoded, data, size, error))
        return false;
    /* Stored entries tend to be the larger ones, so merging into them reallocates less. */
    summary_absorb(decoded, summary);
    summary_absorb(summary, decoded);
    return true;
}
