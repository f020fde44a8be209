#include "cli/export/pprof.h"

#include "cli/export/packed.h"
#include "cli/export/pprof.pb-c.h"
#include "common/command_line.h"

#include <zlib.h>

enum { BATCH_BYTES = 64 << 10, GZIP_WINDOW_BITS = 15 + 16, MEMORY_LEVEL = 8, MAPPING_ID = 1 };

/* Appends a Profile message that has only `entry` in the repeated `field`. */
#define ADD(profile, field, entry)                                                                 \
    do {                                                                                           \
        Pprof__Profile fragment = PPROF__PROFILE__INIT;                                            \
        typeof(entry) element = (entry);                                                           \
        fragment.n_##field = 1;                                                                    \
        fragment.field = &element;                                                                 \
        append_packed((profile)->pending, &fragment.base);                                         \
    } while (0)

struct pprof {
    struct query *query;
    size_t amount_count;
    GString *pending; /* not yet compressed */
    z_stream gzip;
    GHashTable *strings, *functions, *locations; /* text, key and struct pprof_frame -> number */
    bool has_truncated_stack;
};

static void compress_pending(struct pprof *profile, int flush)
{
    uint8_t out[BATCH_BYTES];
    z_stream *gzip = &profile->gzip;
    gzip->next_in = (uint8_t *)profile->pending->str;
    gzip->avail_in = profile->pending->len;
    do {
        gzip->next_out = out;
        gzip->avail_out = sizeof out;
        deflate(gzip, flush);
        output_write(profile->query->output, out, sizeof out - gzip->avail_out);
    } while (!gzip->avail_out);
    g_string_truncate(profile->pending, 0);
}

static int64_t intern_string(struct pprof *profile, const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text ? text : "", -1);
    void *number;
    if (!g_hash_table_lookup_extended(profile->strings, valid, NULL, &number)) {
        number = (void *)(size_t)g_hash_table_size(profile->strings);
        ADD(profile, string_table, valid);
        g_hash_table_insert(profile->strings, g_steal_pointer(&valid), number);
    }
    return (int64_t)number;
}

static uint64_t intern_function(struct pprof *profile, struct function *function)
{
    Pprof__Function entry = PPROF__FUNCTION__INIT;
    if ((entry.id = (uint64_t)g_hash_table_lookup(profile->functions, function)))
        return entry.id;
    entry.id = g_hash_table_size(profile->functions) + 1;
    entry.name = intern_string(profile, function_get_label(profile->query->catalog, function));
    entry.system_name = intern_string(profile, function->symbol);
    entry.filename = intern_string(profile, function->file);
    entry.start_line = function->line;
    g_hash_table_insert(profile->functions, function, (void *)entry.id);
    ADD(profile, function, &entry);
    return entry.id;
}

static uint64_t intern_location(struct pprof *profile, const struct pprof_frame *frame)
{
    Pprof__Location location = PPROF__LOCATION__INIT;
    if ((location.id = (uint64_t)g_hash_table_lookup(profile->locations, frame)))
        return location.id;
    struct function *function = catalog_get_function(profile->query->catalog, frame->function);
    Pprof__Line line = PPROF__LINE__INIT, *lines = &line;
    line.function_id = intern_function(profile, function);
    line.line = frame->line ? frame->line : function->line;
    location.id = g_hash_table_size(profile->locations) + 1;
    location.mapping_id = MAPPING_ID;
    location.n_line = 1;
    location.line = &lines;
    g_hash_table_insert(profile->locations, g_memdup2(frame, sizeof *frame), (void *)location.id);
    ADD(profile, location, &location);
    return location.id;
}

static guint hash_frame(const void *key)
{
    const struct pprof_frame *frame = key;
    return frame->function + frame->line;
}

static gboolean are_frames_equal(const void *left, const void *right)
{
    const struct pprof_frame *a = left, *b = right;
    return a->function == b->function && a->line == b->line;
}

/* The mapping declares that all locations are symbolized, so pprof does not look for the program.
 */
static void add_mapping_and_times(struct pprof *profile)
{
    const struct selection *selection = profile->query->selection;
    Pprof__Mapping mapping = PPROF__MAPPING__INIT;
    for (size_t i = 0; i < selection->runs->len; i++) {
        const struct run *run = selection->runs->pdata[i];
        g_autofree char *program = command_line_get_argv0(run->command);
        mapping.filename = intern_string(profile, program);
    }
    mapping.id = MAPPING_ID;
    mapping.has_functions = mapping.has_filenames = mapping.has_line_numbers = true;
    ADD(profile, mapping, &mapping);
    struct window span = selection_get_span(selection);
    Pprof__Profile times = PPROF__PROFILE__INIT;
    times.time_nanos = span.from_ns;
    times.duration_nanos = span.to_ns - span.from_ns;
    append_packed(profile->pending, &times.base);
}

struct pprof *pprof_begin(struct query *query, const struct pprof_amount *amounts)
{
    struct pprof *profile = g_new(struct pprof, 1);
    *profile = (struct pprof){
        .query = query,
        .pending = g_string_new(NULL),
        .strings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .functions = g_hash_table_new(NULL, NULL),
        .locations = g_hash_table_new_full(hash_frame, are_frames_equal, g_free, NULL),
    };
    if (deflateInit2(&profile->gzip, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        g_error("out of memory");
    intern_string(profile, "");
    for (; amounts->name; amounts++, profile->amount_count++) {
        Pprof__ValueType type = PPROF__VALUE_TYPE__INIT;
        type.type = intern_string(profile, amounts->name);
        type.unit = intern_string(profile, amounts->unit);
        ADD(profile, sample_type, &type);
    }
    add_mapping_and_times(profile);
    return profile;
}

void pprof_add(struct pprof *profile, const struct pprof_frame *frames, size_t depth,
               const int64_t *values)
{
    uint64_t locations[PPROF_MAX_DEPTH];
    Pprof__Sample sample = PPROF__SAMPLE__INIT;
    profile->has_truncated_stack |= depth > PPROF_MAX_DEPTH;
    sample.n_location_id = MIN(depth, PPROF_MAX_DEPTH);
    sample.location_id = locations;
    for (size_t i = 0; i < sample.n_location_id; i++)
        locations[i] = intern_location(profile, &frames[depth - 1 - i]);
    sample.n_value = profile->amount_count;
    sample.value = (int64_t *)values;
    ADD(profile, sample, &sample);
    if (profile->pending->len >= BATCH_BYTES)
        compress_pending(profile, Z_NO_FLUSH);
}

void pprof_end(struct pprof *profile)
{
    if (profile->has_truncated_stack)
        trace_add_note(profile->query->trace, "stacks over %d deep have lost their outer frames",
                       PPROF_MAX_DEPTH);
    compress_pending(profile, Z_FINISH);
    deflateEnd(&profile->gzip);
    g_string_free(profile->pending, TRUE);
    g_hash_table_unref(profile->strings);
    g_hash_table_unref(profile->functions);
    g_hash_table_unref(profile->locations);
    g_free(profile);
}
