/* The header and the slots keep their addresses for the life of the process, while their backing
 * memory changes: private at first, a memfd once there is a collector, and a new memfd if the
 * program has closed the first and the runtime reconnects. Each thread moves its own slot when it
 * next takes the runtime lock. */
#include "rtclient/transport/mapping.h"

#include "rtclient/base/descriptor.h"
#include "rtclient/base/segmented_array.h"
#include "rtclient/base/system_call.h"
#include "rtclient/transport/slot_memory.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>

struct slot_entry {
    struct slot *memory;
    uint32_t generation; /* of the file that backs `memory`; 0 for private memory */
};

/* Stands in for a header that cannot be mapped. It is never shared, so it gets no site modes. */
static uint64_t
    fallback_header[offsetof(struct mapping_header, modes.entries) / sizeof(uint64_t) + 1];
static_assert(offsetof(struct mapping_header, modes) + sizeof(struct site_mode_table) ==
                  offsetof(struct mapping_header, padding),
              "fallback_header must cover all fields but the entries of `modes`");

static struct mapping_header *header; /* `mapped_header` or `fallback_header` */
static struct mapping_header *mapped_header;
static _Atomic uint32_t *disabled_sites;
static size_t disabled_sites_size;
static struct descriptor file;
static uint32_t generation; /* of `file` */
static size_t file_size, slot_capacity, counters_end;
static struct segmented_array slots = {.item_size = sizeof(struct slot_entry)};
static size_t slot_count;
static uint32_t shortages;

static struct slot_entry *get_slot_entry(size_t index)
{
    return segmented_array_get(&slots, index);
}

void mapping_add_shortage(Instr__Shortage shortage)
{
    shortages |= shortage;
}

uint32_t mapping_get_shortages(void)
{
    bool has_excess_slots = generation && slot_count > slot_capacity;
    return shortages | (has_excess_slots ? INSTR__SHORTAGE__SHORTAGE_FILE_SIZE : 0);
}

/* Returns `is_mapped`, the result of mapping memory. */
static bool check_mapped(bool is_mapped)
{
    if (!is_mapped)
        mapping_add_shortage(INSTR__SHORTAGE__SHORTAGE_ADDRESS_SPACE);
    return is_mapped;
}

void mapping_start(void)
{
    bool is_paused = header && header->paused;
    /* A forked child reuses the addresses. Emulators ignore MADV_DONTFORK. */
    for (; slot_count; slot_count--)
        map_slot_memory(get_slot_entry(slot_count - 1)->memory, -1, 0);
    descriptor_close(&file);
    generation = shortages = 0;
    if (disabled_sites_size)
        map_memory((void *)disabled_sites, disabled_sites_size, -1, 0);
    struct mapping_header *mapped = map_memory(mapped_header, MAPPED_HEADER_SIZE, -1, 0);
    if (check_mapped(mapped))
        mapped_header = mapped;
    else
        memset(fallback_header, 0, sizeof fallback_header);
    header = mapped ? mapped : (void *)fallback_header;
    mapping_set_paused(is_paused);
}

bool mapping_reserve_sites(uint32_t site_end)
{
    size_t size = get_disabled_sites_size(site_end);
    if (size <= disabled_sites_size)
        return true;
    bool is_shared = descriptor_is_valid(&file);
    void *larger =
        map_memory(NULL, size, is_shared ? file.number : -1, is_shared ? MAPPED_HEADER_SIZE : 0);
    if (!check_mapped(larger))
        return false;
    void *previous = (void *)disabled_sites;
    size_t previous_size = disabled_sites_size;
    if (!is_shared && previous_size)
        memcpy(larger, previous, previous_size);
    disabled_sites = larger;
    atomic_signal_fence(memory_order_release); /* another thread may fork at any point */
    disabled_sites_size = size;
    /* Other threads may still read the old bits, but those must not keep the file's flock alive. */
    if (previous_size)
        map_memory(previous, previous_size, -1, 0);
    return true;
}

uint32_t mapping_get_generation(void)
{
    return generation;
}

/* Does not use pwrite, which raises SIGXFSZ if the program has since lowered RLIMIT_FSIZE. */
bool mapping_write_file(size_t offset, const void *data, size_t size)
{
    if (offset + size > file_size || !descriptor_is_valid(&file))
        return false;
    size_t page_offset = offset % MAPPING_ALIGNMENT;
    char *window =
        map_temporary_memory(NULL, page_offset + size, file.number, offset - page_offset);
    if (!check_mapped(window))
        return false;
    memcpy(window + page_offset, data, size);
    SYS(munmap, window, page_offset + size);
    return true;
}

bool mapping_attach_file(void *address, size_t size, size_t offset)
{
    return check_mapped(map_memory(address, size, file.number, offset));
}

size_t mapping_add_counters(const uint64_t *counters, size_t used_size, size_t size)
{
    size_t offset = counters_end;
    if (generation && offset + size > file_size) {
        mapping_add_shortage(INSTR__SHORTAGE__SHORTAGE_FILE_SIZE);
        return 0;
    }
    if (!mapping_write_file(offset, counters, used_size))
        return 0;
    header->counters_end = counters_end = offset + size;
    return offset;
}

/* Returns the size for the shared file, or 0 if not even its header fits. Exceeding RLIMIT_FSIZE
 * would raise SIGXFSZ. */
static size_t get_max_file_size(void)
{
    struct rlimit limit = {};
    SYS(prlimit64, 0, RLIMIT_FSIZE, NULL, &limit);
    if (limit.rlim_cur >= MAX_SHARED_FILE_SIZE)
        return MAX_SHARED_FILE_SIZE;
    if (limit.rlim_cur >= get_slot_offset(0))
        return limit.rlim_cur;
    mapping_add_shortage(INSTR__SHORTAGE__SHORTAGE_FILE_SIZE);
    return 0;
}

/* Slots get up to three quarters of the file, and counters the rest. */
static void divide_file(void)
{
    size_t count = (file_size - get_slot_offset(0)) / sizeof(struct slot);
    count -= count / 4;
    slot_capacity = count < MAPPING_MAX_SLOTS ? count : MAPPING_MAX_SLOTS;
    header->counters_start = header->counters_end = counters_end = get_slot_offset(slot_capacity);
}

static bool copy_site_modes(void)
{
    uint32_t count = header->modes.count;
    return !count || count > SHORT_TAG_COUNT ||
           mapping_write_file(offsetof(struct mapping_header, modes), &header->modes,
                              offsetof(struct site_mode_table, entries) + count * sizeof(uint32_t));
}

int mapping_share_file(void)
{
    if (descriptor_is_valid(&file))
        return file.number;
    if (header != mapped_header || !(file_size = get_max_file_size()) ||
        !descriptor_adopt(&file, SYS(memfd_create, "instr", MFD_CLOEXEC | MFD_ALLOW_SEALING)))
        return -1;
    if (SYS(ftruncate, file.number, file_size) ||
        SYS(fcntl, file.number, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) ||
        SYS(flock, file.number, LOCK_SH) ||
        !mapping_write_file(0, header,
                            offsetof(struct mapping_header, retired_events) + sizeof(uint64_t)) ||
        !copy_site_modes() ||
        (disabled_sites_size &&
         !mapping_attach_file((void *)disabled_sites, disabled_sites_size, MAPPED_HEADER_SIZE)) ||
        !mapping_attach_file(header, MAPPED_HEADER_SIZE, 0)) {
        descriptor_close(&file);
        return -1;
    }
    divide_file();
    generation++;
    return file.number;
}

static bool has_space_for_slot(size_t index)
{
    return index < slot_capacity && descriptor_is_valid(&file);
}

struct slot *mapping_add_slot(void)
{
    size_t index = slot_count;
    bool is_shared = has_space_for_slot(index);
    if (!check_mapped(segmented_array_reserve(&slots, index)))
        return NULL;
    struct slot_entry *entry = get_slot_entry(index);
    if (!entry->memory)
        entry->memory = reserve_slot_memory(index);
    struct slot *slot = entry->memory;
    if (!check_mapped(slot && map_slot_memory(slot, is_shared ? file.number : -1,
                                              is_shared ? get_slot_offset(index) : 0)))
        return NULL;
    entry->generation = is_shared ? generation : 0;
    atomic_signal_fence(memory_order_release); /* another thread may fork at any point */
    header->slot_count = slot_count = index + 1;
    return slot;
}

bool mapping_is_slot_shared(size_t index)
{
    return generation && get_slot_entry(index)->generation == generation;
}

/* Copies slot `index` to the shared file, from byte `start` and without its buffers. */
static bool copy_slot_header(size_t index, size_t start)
{
    const struct slot *slot = get_slot_entry(index)->memory;
    return mapping_write_file(get_slot_offset(index) + start, (const char *)slot + start,
                              offsetof(struct slot, padding) - start);
}

void mapping_publish_slot(size_t index)
{
    uint32_t serial = get_slot_entry(index)->memory->serial;
    if (!mapping_is_slot_shared(index) && has_space_for_slot(index) &&
        copy_slot_header(index, offsetof(struct slot, events)))
        mapping_write_file(get_slot_offset(index), &serial, sizeof serial);
}

void mapping_move_slot(size_t index)
{
    if (mapping_is_slot_shared(index) || !has_space_for_slot(index))
        return;
    size_t offset = get_slot_offset(index);
    struct slot *slot = get_slot_entry(index)->memory;
    for (uint32_t i = 0; i < slot->buffers_used; i++) {
        const struct buffer *buffer = get_slot_buffer(slot, i);
        if (!mapping_write_file(offset + ((char *)buffer - (char *)slot), buffer, sizeof *buffer))
            return;
    }
    /* The serial is written last, because the collector may be reading the slot. */
    uint32_t serial = slot->serial;
    if (copy_slot_header(index, offsetof(struct slot, buffers_used)) &&
        check_mapped(map_slot_memory(slot, file.number, offset))) {
        slot->serial = serial;
        get_slot_entry(index)->generation = generation;
    }
}

bool mapping_is_paused(void)
{
    return header->paused;
}

void mapping_set_paused(bool is_paused)
{
    header->paused = is_paused;
}

uint32_t mapping_get_stack_request_count(void)
{
    return atomic_load_explicit(&header->stack_request_count, memory_order_relaxed);
}

void mapping_request_stack_traces(void)
{
    header->stack_request_count++;
}

uint64_t mapping_get_heartbeat(void)
{
    return header->heartbeat;
}

uint64_t mapping_get_retired_events(void)
{
    return header->retired_events;
}

void mapping_add_retired_events(uint64_t count)
{
    header->retired_events += count;
}

void mapping_set_unsent_tables(bool has_unsent)
{
    header->has_unsent_tables = has_unsent;
}

void mapping_set_unsent_thread_list(bool has_unsent)
{
    header->has_unsent_thread_list = has_unsent;
}

void mapping_set_exit_time(uint64_t time_ns)
{
    header->exited_ns = time_ns;
}

void mapping_set_image_ending(enum image_ending ending)
{
    header->ending = ending;
}

const struct site_mode_table *mapping_get_site_modes(void)
{
    return &header->modes;
}

const _Atomic uint32_t *mapping_get_disabled_sites(void)
{
    return disabled_sites;
}
