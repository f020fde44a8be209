#include "collectord/session/counters.h"

#include "collectord/session/mapping.h"
#include "collectord/session/process.h"
#include "collectord/session/threads.h"
#include "proto/mapping_sizes.h"

#include <unistd.h>

enum { SITES_PER_READ = 1 << 16 }; /* or one module's, if that has more */

struct counter_array {
    off_t offset;
    size_t site_capacity;
};

/* Returns the struct counter_array of the shared file, up to the first that is invalid. */
static GArray *find_counter_arrays(const struct mapping *mapping)
{
    GArray *arrays = g_array_new(FALSE, FALSE, sizeof(struct counter_array));
    uint64_t offset = mapping->header->counters_start, end = mapping->header->counters_end, size;
    while (offset < end && arrays->len < MAPPING_MAX_SLOTS * SITE_CAPACITY_COUNT &&
           pread(mapping->descriptor, &size, sizeof size, (off_t)offset) == sizeof size &&
           size >= MIN_SITE_CAPACITY * sizeof(uint64_t) && size <= end - offset) {
        struct counter_array array = {(off_t)offset, size / sizeof(uint64_t)};
        g_array_append_val(arrays, array);
        offset += size;
    }
    return arrays;
}

/* Adds the counters in `arrays` of the modules `first` to `last`, whose sites have consecutive
 * numbers. Reads the file, because reading in a mapping an untouched page would allocate it. */
static void add_thread_counters(struct summary *sums, const struct mapping *mapping,
                                const GArray *arrays, const struct loaded_module *first,
                                const struct loaded_module *last)
{
    size_t count = last->first_site + last->table->site_count - first->first_site;
    g_autofree uint64_t *counters = g_new(uint64_t, count), *sum = g_new0(uint64_t, count);
    for (size_t i = 0; i < arrays->len; i++) {
        struct counter_array array = g_array_index(arrays, struct counter_array, i);
        if (array.site_capacity <= first->first_site)
            continue;
        size_t read_count = MIN(count, array.site_capacity - first->first_site);
        size_t size = read_count * sizeof *counters;
        off_t offset = array.offset + (off_t)(first->first_site * sizeof *counters);
        if (pread(mapping->descriptor, counters, size, offset) != (ssize_t)size)
            break;
        for (size_t site = 0; site < read_count; site++)
            sum[site] += counters[site];
    }
    const struct loaded_module *module = first;
    for (size_t i = 0, site = 0; i < count; i++, site++) {
        if (site == module->table->site_count) {
            module++;
            site = 0;
        }
        summary_count_site(sums, module->table->hash, site, sum[i] & COUNTER_MASK);
    }
}

static bool has_counters(const struct process *process, const struct site_table *table)
{
    return table->has_counters || mode_table_has_counted_sites(process->modes.table, table->hash);
}

/* A program has a module for each source file, too many for a read per thread and module. */
static void add_modules(struct summary *sums, const struct process *process)
{
    const struct mapping *mapping = mappings_get_current(process->mappings);
    g_autoptr(GArray) arrays = find_counter_arrays(mapping);
    const GArray *modules = process->modules.modules;
    const struct loaded_module *first = (const struct loaded_module *)modules->data, *last;
    for (size_t remaining = modules->len; remaining;
         remaining -= last + 1 - first, first = last + 1) {
        last = first;
        if (!has_counters(process, first->table))
            continue;
        while (last + 1 < first + remaining && has_counters(process, last[1].table) &&
               last[1].first_site == last->first_site + last->table->site_count &&
               last[1].first_site + last[1].table->site_count - first->first_site <= SITES_PER_READ)
            last++;
        add_thread_counters(sums, mapping, arrays, first, last);
    }
}

static struct thread *get_counters_thread(struct process *process)
{
    struct thread_info info = {.name = "(counters)",
                               .started_ns = process->entry.started_ns - process->wall_offset_ns};
    return thread_get_or_create(process, COUNTERS_SERIAL, &info, NULL);
}

static void store_increases(struct process *process, const struct summary *sums,
                            const struct site_table *table)
{
    struct thread *thread = NULL;
    for (uint32_t i = 0; i < table->site_count; i++) {
        const struct site *site = &table->sites[i];
        bool has_counter = site->is_counted || site->role == INSTR__ROLE__ROLE_ENTER;
        uint64_t sum = has_counter ? summary_get_site_count(sums, table->hash, i) : 0;
        uint64_t increase =
            sum ? (sum - summary_get_site_count(process->stored_counters, table->hash, i)) &
                      COUNTER_MASK
                : 0;
        /* A sum can lag while the process moves its counters to another mapping. */
        if (!increase || increase > COUNTER_MASK / 2)
            continue;
        if (!thread && !(thread = get_counters_thread(process)))
            return;
        struct chunk_count count = {table->hash, site->is_entry ? site->function : 0, increase, i};
        thread_decoder_add_count(thread->decoder, count);
        summary_count_site(process->stored_counters, table->hash, i, increase);
    }
}

void counters_collect(struct process *process)
{
    if (!process->mappings->len || !process->has_thread_list || process->is_rejected)
        return;
    /* One table can be loaded twice, so all is added up before any is stored. */
    g_autoptr(Summary) sums = summary_new();
    add_modules(sums, process);
    for (size_t i = 0; i < process->modules.modules->len; i++) {
        const struct site_table *table = module_map_get(&process->modules, i)->table;
        if (has_counters(process, table))
            store_increases(process, sums, table);
    }

    const struct mapping_header *header = process_get_header(process);
    struct thread *thread = thread_find(process, COUNTERS_SERIAL);
    uint64_t exited_ns = header->exited_ns;
    if (thread && thread_decoder_has_open_chunk(thread->decoder))
        thread_decoder_advance_clock(thread->decoder,
                                     exited_ns ? process_get_wall_time(process, exited_ns)
                                               : process_get_now_ns(process));
    threads_submit_results(process);
}

void counters_restore(struct process *process, struct store *store, int64_t process_id)
{
    sqlite3_stmt *row = store_query(store,
                                    "SELECT data FROM summaries s JOIN processes p ON s.run = p.run"
                                    " AND s.process = p.id JOIN threads t ON t.id = s.thread"
                                    " WHERE p.id = ? AND t.serial = ?",
                                    "ii", process_id, (int64_t)COUNTERS_SERIAL);
    while (store_next_row(store, row))
        summary_add_encoded(process->stored_counters, sqlite3_column_blob(row, 0),
                            sqlite3_column_bytes(row, 0), NULL);
}
