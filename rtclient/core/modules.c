/* Entries are only appended and never move, so the registry is consistent whenever another thread
 * forks.
 *
 * A program has one module per source file, so module constructors and destructors make no system
 * call, and one frame carries many tables. */
#include "rtclient/core/modules.h"

#include "rtclient/base/io.h"
#include "rtclient/base/segmented_array.h"
#include "rtclient/base/system_call.h"
#include "rtclient/base/unwinder.h"
#include "rtclient/core/counters.h"
#include "rtclient/core/entry_points.h"
#include "rtclient/core/process.h"
#include "rtclient/core/session.h"
#include "rtclient/core/thread_state.h"
#include "rtclient/transport/connection.h"
#include "rtclient/transport/mapping.h"

#include <elf.h>
#include <string.h>
#include <sys/auxv.h>

enum { MAX_MODULES = 1 << 18, FRAME_BYTES = 96 << 10, FRAME_PARTS = 128 };
/* A flag in instr_module.registration, whose low 32 bits are 1 + the entry's index. */
#define UNLOADED (UINT64_C(1) << 63)

struct entry {
    const uint8_t *_Atomic table;          /* null once unloaded */
    const uint8_t *_Atomic retained_table; /* outlives the module, or is null */
    _Atomic uint64_t *mode_words;
    uint64_t hash;
    uint32_t first_site, site_count, table_size;
    uint32_t sent_bytes;    /* on the current connection */
    _Atomic bool has_modes; /* some mode word may not be 0 */
};

static struct segmented_array entries = {.item_size = sizeof(struct entry)};
static uint32_t entry_count;
static _Atomic uint32_t unloaded_count;
static uint32_t first_unsent;                        /* no entry before it needs sending */
static struct instr_module *_Atomic pending_modules; /* modules that have no entry yet */

static struct entry *get_entry_at(uint32_t index)
{
    return segmented_array_get(&entries, index);
}

uint32_t modules_get_next_site(void)
{
    const struct entry *last = entry_count ? get_entry_at(entry_count - 1) : NULL;
    return last ? last->first_site + last->site_count : TAG_FIRST_SITE;
}

static struct entry *find_entry(uint32_t site_number)
{
    /* Not bsearch, which the program may define. */
    for (uint32_t low = 0, high = entry_count; low < high;) {
        uint32_t middle = (low + high) / 2;
        struct entry *entry = get_entry_at(middle);
        if (site_number < entry->first_site)
            high = middle;
        else if (site_number - entry->first_site >= entry->site_count)
            low = middle + 1;
        else
            return entry;
    }
    return NULL;
}

_Atomic uint64_t *modules_find_mode_word(uint32_t site_number)
{
    struct entry *entry = find_entry(site_number);
    if (!entry || !entry->table || !entry->mode_words)
        return NULL;
    entry->has_modes = true;
    return &entry->mode_words[site_number - entry->first_site];
}

uint32_t modules_find_site(uint64_t table_hash, uint32_t index, uint32_t preferred_site)
{
    enum { HINT_COUNT = 1024 };
    static uint32_t hints[HINT_COUNT]; /* indices of entries, by hash */
    uint32_t *hint = &hints[table_hash % HINT_COUNT];
    const struct entry *entry = find_entry(preferred_site);
    if (!entry || entry->hash != table_hash)
        entry = *hint < entry_count ? get_entry_at(*hint) : NULL;
    for (uint32_t i = 0; entry && entry->hash != table_hash; i++)
        entry = i < entry_count ? get_entry_at(*hint = i) : NULL;
    return entry && index < entry->site_count ? entry->first_site + index : 0;
}

void modules_mark_unsent(void)
{
    for (uint32_t i = 0; i < entry_count; i++)
        get_entry_at(i)->sent_bytes = 0;
    first_unsent = 0;
}

static bool is_sent(const struct entry *entry)
{
    return entry->sent_bytes == entry->table_size;
}

/* Sends one frame of table parts, and advances `first_unsent` past the entries that are complete.
 */
static bool send_modules_frame(void)
{
    static Instr__ModulePart parts[FRAME_PARTS], *pointers[FRAME_PARTS];
    static struct entry *sources[FRAME_PARTS];
    uint32_t count = 0, available = FRAME_BYTES, index = first_unsent;
    for (; index < entry_count && count < FRAME_PARTS && available; index++) {
        struct entry *entry = get_entry_at(index);
        const uint8_t *table = entry->table;
        table = table ? table : entry->retained_table;
        if (!table || is_sent(entry))
            continue;
        uint32_t remaining = entry->table_size - entry->sent_bytes;
        Instr__ModulePart *part = pointers[count] = &parts[count];
        *part = (Instr__ModulePart)INSTR__MODULE_PART__INIT;
        part->first_site = entry->first_site;
        part->table_size = entry->table_size;
        part->offset = entry->sent_bytes;
        part->data = (ProtobufCBinaryData){remaining < available ? remaining : available,
                                           (uint8_t *)table + entry->sent_bytes};
        available -= part->data.len;
        sources[count++] = entry;
    }
    Instr__Modules modules = INSTR__MODULES__INIT;
    modules.n_parts = count;
    modules.parts = pointers;
    Instr__Frame frame = INSTR__FRAME__INIT;
    frame.body_case = INSTR__FRAME__BODY_MODULES;
    frame.modules = &modules;
    if (count && !connection_send_frame(&frame, parts[count - 1].data.data, true))
        return false;
    for (uint32_t i = 0; i < count; i++)
        sources[i]->sent_bytes += parts[i].data.len;
    first_unsent = count && !is_sent(sources[count - 1]) ? index - 1 : index;
    return true;
}

bool modules_send_tables(void)
{
    if (first_unsent >= entry_count)
        return true;
    while (first_unsent < entry_count)
        if (!send_modules_frame())
            return false;
    mapping_set_unsent_tables(false);
    return true;
}

/* A reloaded library gets its previous site numbers, so repeated dlopen calls do not exhaust them.
 */
static struct entry *reuse_unloaded_entry(const struct instr_module *module)
{
    for (uint32_t i = 0; unloaded_count && i < entry_count; i++) {
        struct entry *entry = get_entry_at(i);
        if (entry->table || entry->hash != module->table_hash ||
            entry->site_count != module->site_count)
            continue;
        entry->mode_words = module->mode_words;
        entry->table = module->table;
        unloaded_count--;
        if (!is_sent(entry)) {
            /* Parts of two tables must not be interleaved, so a partly sent table is restarted. */
            if (first_unsent < entry_count && !is_sent(get_entry_at(first_unsent)))
                get_entry_at(first_unsent)->sent_bytes = 0;
            entry->sent_bytes = 0;
            first_unsent = i < first_unsent ? i : first_unsent;
        }
        return entry;
    }
    return NULL;
}

/* Makes room for an entry with `site_count` sites in all that is indexed by site number. */
static bool reserve_entry(uint32_t site_count)
{
    uint32_t first_site = modules_get_next_site(), site_end = first_site + site_count;
    if (!segmented_array_reserve(&entries, entry_count) || !mapping_reserve_sites(site_end)) {
        mapping_add_shortage(INSTR__SHORTAGE__SHORTAGE_ADDRESS_SPACE);
        return false;
    }
    /* Both stores are released with the module's first_site. */
    __atomic_store_n(&__instr_disabled_sites, mapping_get_disabled_sites(), __ATOMIC_RELAXED);
    if (get_site_capacity(site_end) > get_site_capacity(first_site))
        counters_invalidate();
    return true;
}

/* Returns the reason why `module` cannot be registered, or null after reserving its entry. */
static const char *check_new_module(const struct instr_module *module)
{
    if (module->abi_version != INSTR_ABI_VERSION)
        return "a module was compiled for another version of the runtime; its events count as lost";
    if (module->table_size > WIRE_MAX_TABLE)
        return "a module's site table is over 64 MiB; its events count as lost";
    if (entry_count == MAX_MODULES || module->site_count > RECORD_MAX_TAG - modules_get_next_site())
        return "over 16 million sites or 262,144 modules; events of further modules count as lost";
    if (!reserve_entry(module->site_count))
        return "out of memory for the module registry; events count as lost";
    return NULL;
}

static struct entry *add_entry(const struct instr_module *module)
{
    static const char *last_problem;
    const char *problem = check_new_module(module);
    if (problem) {
        if (problem != last_problem)
            print_warning(last_problem = problem);
        return NULL;
    }
    *get_entry_at(entry_count) = (struct entry){
        .table = module->table,
        .mode_words = module->mode_words,
        .hash = module->table_hash,
        .first_site = modules_get_next_site(),
        .site_count = module->site_count,
        .table_size = module->table_size,
    };
    atomic_signal_fence(memory_order_release);
    return get_entry_at(entry_count++);
}

static struct entry *get_entry(const struct instr_module *module)
{
    uint32_t number = (uint32_t)module->registration;
    return number ? get_entry_at(number - 1) : NULL;
}

uint32_t module_get_first_site(const struct instr_module *module)
{
    const struct entry *entry = get_entry(module);
    return entry ? entry->first_site : 0;
}

static void drop_table(struct entry *entry)
{
    if (entry && atomic_exchange(&entry->table, NULL))
        unloaded_count++;
}

/* Returns a copy of the site table of `module` that is never freed, or null. */
static const uint8_t *copy_table(const struct instr_module *module)
{
    enum { BLOCK_SIZE = 256 << 10 };
    static uint8_t *block;
    static size_t free_bytes;
    if (!block || module->table_size > free_bytes) {
        size_t size = module->table_size > BLOCK_SIZE ? module->table_size : BLOCK_SIZE;
        free_bytes = 0;
        atomic_signal_fence(memory_order_release); /* another thread may fork at any point */
        if (!(block = map_memory(NULL, size, -1, 0)))
            return NULL;
        free_bytes = size;
    }
    free_bytes -= module->table_size;
    return memcpy(block + free_bytes, module->table, module->table_size);
}

/* The executable is never unloaded, although its destructors run. */
static bool is_in_executable(const void *address)
{
    const Elf64_Phdr *segments = (const Elf64_Phdr *)getauxval(AT_PHDR);
    const Elf64_Phdr *end = segments + getauxval(AT_PHNUM);
    uintptr_t offset = (uintptr_t)address;
    for (const Elf64_Phdr *segment = segments; segment < end; segment++)
        if (segment->p_type == PT_PHDR)
            offset -= (uintptr_t)segments - segment->p_vaddr;
    for (const Elf64_Phdr *segment = segments; segment < end; segment++)
        if (segment->p_type == PT_LOAD && offset - segment->p_vaddr < segment->p_memsz)
            return true;
    return false;
}

/* A table outlives its module if it is still to be sent, or if a collector that connects later
 * needs it to name counters. Returns false if that table must be copied first, which needs the
 * lock. */
static bool retain_table_in_place(struct entry *entry, const struct instr_module *module)
{
    if (entry && is_in_executable(module->table))
        entry->retained_table = module->table;
    return !entry || entry->retained_table ||
           (!counters_are_used() && (is_sent(entry) || !connection_is_open()));
}

/* Returns the entry of `module`, creating it if necessary, or null if a limit is exceeded. */
static struct entry *assign_entry(struct instr_module *module)
{
    struct entry *entry = get_entry(module);
    if (entry || (entry = reuse_unloaded_entry(module)) || (entry = add_entry(module)))
        module->registration |= segmented_array_find_index(&entries, entry) + 1;
    return entry;
}

bool module_register(struct instr_module *module)
{
    if (module->first_site)
        return true;
    struct entry *entry = assign_entry(module);
    if (!entry)
        return false;
    /* A connected collector reads records from the mapping, and must not do so until it has their
     * table. A collector that connects later waits for all tables. */
    session_poll(false);
    bool is_held_back = !is_sent(entry) && connection_is_open();
    bool is_usable = !is_held_back || !(module->registration & UNLOADED);
    if (is_held_back && is_usable)
        mapping_set_unsent_tables(true);
    if (is_usable)
        __atomic_store_n(&module->first_site, entry->first_site, __ATOMIC_RELEASE);
    if (module->registration & UNLOADED)
        drop_table(entry);
    return module->first_site;
}

void modules_register_pending(void)
{
    struct instr_module *first = pending_modules ? atomic_exchange(&pending_modules, NULL) : NULL;
    for (struct instr_module *module = first; module; module = module->next)
        assign_entry(module);
    for (struct instr_module *module = first; module; module = module->next)
        module_register(module);
}

void __instr_add_module(struct instr_module *module)
{
    struct lock_guard guard;
    invalidate_unwind_cache();
    if (module->first_site)
        return;
    if (process_has_state() && module->abi_version == INSTR_ABI_VERSION) {
        module->next = pending_modules;
        while (!atomic_compare_exchange_weak(&pending_modules, &module->next, module))
            continue;
    } else if (runtime_lock(&guard)) {
        module_register(module);
        runtime_unlock(&guard);
    }
}

/* Nothing finds the mode words of an unloaded module, so a forked child could not reset them. */
static void clear_mode_words(const struct instr_module *module)
{
    const struct entry *entry = get_entry(module);
    for (uint32_t i = 0; entry && entry->has_modes && i < module->site_count; i++)
        if (module->mode_words[i])
            module->mode_words[i] = 0;
}

/* The sites of `module` keep their numbers: at exit, other destructors may still call into it. */
void __instr_remove_module(struct instr_module *module)
{
    if (module->first_site && !pending_modules &&
        retain_table_in_place(get_entry(module), module)) {
        drop_table(get_entry(module));
        /* A thread that takes the lock from now on finds a null table. */
        if (!process_is_locked()) {
            clear_mode_words(module);
            return;
        }
    }
    struct lock_guard guard;
    if (!runtime_lock(&guard))
        return;
    module->registration |= UNLOADED;
    struct entry *entry = get_entry(module);
    if (!retain_table_in_place(entry, module))
        entry->retained_table = copy_table(module);
    drop_table(entry);
    clear_mode_words(module);
    runtime_unlock(&guard);
}
