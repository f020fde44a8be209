#include "schema/analysis/memory/access_counts.h"

const char *const grouping_names[] = {
    [BY_LINE] = "line", [BY_FUNCTION] = "function", [BY_OBJECT] = "object", NULL};

void access_counts_add(struct access_counts *sum, const struct access_counts *more)
{
    sum->reads += more->reads;
    sum->writes += more->writes;
    sum->read_bytes += more->read_bytes;
    sum->written_bytes += more->written_bytes;
    sum->lookups.count += more->lookups.count;
    for (int level = 0; level < LEVEL_COUNT; level++)
        sum->lookups.misses[level] += more->lookups.misses[level];
}

/* Most accesses have the size and mode (`shape`) of the previous one at their site. They only
 * increment this small counter, so that many counters fit in the CPU cache. */
struct repeats {
    uint32_t shape, count;
};

struct counters {
    GArray *totals, *repeats; /* by the index of a memory site or an origin */
};

static struct counters counters_new(void)
{
    return (struct counters){g_array_new(FALSE, TRUE, sizeof(struct access_counts)),
                             g_array_new(FALSE, TRUE, sizeof(struct repeats))};
}

static struct access_counts *get_counts(GArray *totals, uint32_t index)
{
    if (index >= totals->len)
        g_array_set_size(totals, index + 1);
    return &g_array_index(totals, struct access_counts, index);
}

static void add_accesses(struct access_counts *counts, unsigned mode, uint64_t size, uint64_t count)
{
    uint64_t reads = mode & READS ? count : 0, writes = mode & WRITES ? count : 0;
    counts->reads += reads;
    counts->writes += writes;
    counts->read_bytes += reads * size;
    counts->written_bytes += writes * size;
}

enum { MODE_BITS = 2, MAX_REPEATS = 1 << 30 };

static void flush_repeats(struct counters counters, uint32_t index)
{
    struct repeats *repeats = &g_array_index(counters.repeats, struct repeats, index);
    add_accesses(get_counts(counters.totals, index), repeats->shape & (READS | WRITES),
                 repeats->shape >> MODE_BITS, repeats->count);
    repeats->count = 0;
}

G_GNUC_NO_INLINE static void start_repeats(struct counters counters, uint32_t index, unsigned mode,
                                           uint64_t size, uint32_t weight)
{
    if (index >= counters.repeats->len)
        g_array_set_size(counters.repeats, index + 1);
    flush_repeats(counters, index);
    add_accesses(get_counts(counters.totals, index), mode, size, weight);
    g_array_index(counters.repeats, struct repeats, index).shape = size << MODE_BITS | mode;
}

static inline void count_access(struct counters counters, uint32_t index, unsigned mode,
                                uint64_t size, uint32_t weight)
{
    if (G_LIKELY(index < counters.repeats->len)) {
        struct repeats *repeats = &g_array_index(counters.repeats, struct repeats, index);
        if (G_LIKELY(repeats->shape == (size << MODE_BITS | mode) && weight == 1 &&
                     repeats->count < MAX_REPEATS)) {
            repeats->count++;
            return;
        }
    }
    start_repeats(counters, index, mode, size, weight);
}

/* Adds `counters` to `totals`, and frees them. */
static void add_counters(GArray *totals, struct counters counters)
{
    for (size_t i = 0; i < counters.repeats->len; i++) {
        flush_repeats(counters, i);
        access_counts_add(get_counts(totals, i), get_counts(counters.totals, i));
    }
    g_array_unref(counters.totals);
    g_array_unref(counters.repeats);
}

/* Counts by site do not depend on event order, so chunks are scanned in parallel. */
struct site_scan {
    struct memory_sites *memory_sites;
    GArray *totals;           /* set in the shared state */
    struct counters counters; /* set in each worker's state */
};

static void *begin_worker(void *shared)
{
    struct site_scan scan = {((struct site_scan *)shared)->memory_sites,
                             .counters = counters_new()};
    return g_memdup2(&scan, sizeof scan);
}

static void end_worker(void *state, void *shared)
{
    g_autofree struct site_scan *scan = state;
    add_counters(((struct site_scan *)shared)->totals, scan->counters);
}

static bool count_chunk(void *state, const struct chunk_ref *, const struct chunk *chunk)
{
    struct site_scan *scan = state;
    g_autofree struct packed_site *memory_sites = pack_chunk_sites(scan->memory_sites, chunk);
    struct window window = scan->memory_sites->selection->window;
    struct access accesses[MAX_ACCESSES];
    struct chunk_iterator iterator = chunk_iterator_begin(chunk, window, true);
    for (struct step step; chunk_iterator_next(&iterator, &step);) {
        if (step.kind != OP_EVENT || !window_contains_time(window, step.time_ns))
            continue;
        const struct packed_site *memory_site = &memory_sites[step.op - iterator.ops];
        if (!memory_site->selected)
            continue;
        /* The common case stays in registers. */
        if (is_plain_access(memory_site, &step)) {
            count_access(scan->counters, memory_site->index, memory_site->mode,
                         memory_site->plain_size, chunk->weight);
            continue;
        }
        size_t count = decode_accesses(memory_site, &step, accesses);
        for (size_t i = 0; i < count; i++)
            count_access(scan->counters, memory_site->index, accesses[i].mode, accesses[i].size,
                         chunk->weight);
    }
    return chunk_iterator_end(&iterator);
}

static void count_in_parallel(struct memory_sites *memory_sites, GArray *sums)
{
    /* A chunk's function filter omits inlined functions, so no chunk can be skipped. */
    struct selection selection = *memory_sites->selection;
    selection.functions = NULL;
    scan_selection(&selection, &(struct visitor){begin_worker, count_chunk, end_worker},
                   &(struct site_scan){memory_sites, .totals = sums});
}

static void count_in_order(struct replay *replay, struct cache_model *model, GArray *sums)
{
    struct counters counters = counters_new();
    EACH_ACCESS (replay) {
        struct lookups extra = {};
        if (model)
            cache_model_access(model, replay->thread, access, &extra);
        if (!replay_is_selected(replay, access))
            continue;
        uint32_t index = access->index;
        if (replay->objects)
            index = replay_find_object(replay, access)->origin->index;
        count_access(counters, index, access->mode, access->size, replay->weight);
        /* A lookup for each read and each write is added at the end; this is the difference. */
        if (G_UNLIKELY(extra.count > 1 || extra.misses[FIRST_LEVEL] ||
                       access->mode == (READS | WRITES))) {
            struct lookups *lookups = &get_counts(sums, index)->lookups;
            lookups->count += (extra.count - __builtin_popcount(access->mode)) * replay->weight;
            for (int level = 0; level < LEVEL_COUNT; level++)
                lookups->misses[level] += extra.misses[level] * replay->weight;
        }
    }
    add_counters(sums, counters);
    for (size_t i = 0; i < sums->len; i++) {
        struct access_counts *counts = get_counts(sums, i);
        counts->lookups.count = model ? counts->lookups.count + counts->reads + counts->writes : 0;
    }
}

static void build_rows(struct access_table *table, const struct memory_sites *memory_sites,
                       GArray *sums)
{
    const struct replay *replay = table->replay;
    for (size_t i = 0; i < sums->len; i++) {
        struct access_row row = {.counts = g_array_index(sums, struct access_counts, i)};
        if (!row.counts.reads && !row.counts.writes)
            continue;
        if (replay && replay->objects) {
            row.origin = replay->objects->origins->pdata[i];
            row.location = row.origin->location;
        } else {
            const struct memory_site *memory_site = memory_sites->all->pdata[i];
            row.site = &memory_site->site;
            row.location = memory_site->location;
        }
        access_counts_add(&table->sum, &row.counts);
        g_array_append_val(table->rows, row);
    }
}

struct access_table *access_table_read(const struct selection *selection, struct catalog *catalog,
                                       bool by_object, const struct geometry *geometry)
{
    struct access_table *table = g_new0(struct access_table, 1);
    table->rows = g_array_new(FALSE, FALSE, sizeof(struct access_row));
    g_autoptr(GArray) sums = g_array_new(FALSE, TRUE, sizeof(struct access_counts));
    if (by_object || geometry) {
        struct cache_model model;
        if (geometry)
            cache_model_init(&model, *geometry);
        table->replay =
            replay_accesses(selection, catalog, by_object ? WITH_OBJECTS : WITHOUT_OBJECTS);
        count_in_order(table->replay, geometry ? &model : NULL, sums);
        if (geometry)
            cache_model_clear(&model);
        build_rows(table, table->replay->memory_sites, sums);
    } else {
        count_in_parallel(table->memory_sites = memory_sites_new(selection, catalog), sums);
        build_rows(table, table->memory_sites, sums);
    }
    return table;
}

static int compare_row_locations(const void *left, const void *right)
{
    const struct source_location *a = &((const struct access_row *)left)->location;
    const struct source_location *b = &((const struct access_row *)right)->location;
    if (a->function != b->function)
        return a->function < b->function ? -1 : 1;
    return a->line != b->line ? (a->line < b->line ? -1 : 1) : g_strcmp0(a->file, b->file);
}

void access_table_group(struct access_table *table, struct catalog *catalog, enum grouping grouping)
{
    if (grouping == BY_OBJECT)
        return;
    struct access_row *rows = (struct access_row *)table->rows->data;
    for (size_t i = 0; grouping == BY_FUNCTION && i < table->rows->len; i++) {
        const struct function *function = catalog_get_function(catalog, rows[i].location.function);
        rows[i].location.file = function->file;
        rows[i].location.line = function->line;
    }
    g_array_sort(table->rows, compare_row_locations);
    size_t kept_count = 0;
    for (size_t i = 0; i < table->rows->len; i++) {
        if (kept_count && compare_row_locations(&rows[kept_count - 1], &rows[i]) == 0)
            access_counts_add(&rows[kept_count - 1].counts, &rows[i].counts);
        else
            rows[kept_count++] = rows[i];
    }
    g_array_set_size(table->rows, kept_count);
}

void access_table_free(struct access_table *table)
{
    if (!table)
        return;
    g_array_unref(table->rows);
    replay_free(table->replay);
    memory_sites_free(table->memory_sites);
    g_free(table);
}
