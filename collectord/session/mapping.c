#include "collectord/session/mapping.h"

#include "proto/mapping_sizes.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { MAX_MAPPINGS = 3 };

static void unmap_range(void *address, size_t size)
{
    if (address)
        munmap(address, size);
}

static void free_mapping(void *data)
{
    struct mapping *mapping = data;
    unmap_range(mapping->header, MAPPED_HEADER_SIZE);
    unmap_range(mapping->disabled_sites, mapping->disabled_sites_size);
    close(mapping->descriptor);
    g_free(mapping);
}

GPtrArray *mappings_new(void)
{
    return g_ptr_array_new_with_free_func(free_mapping);
}

/* Returns null on failure. A read fault maps an aligned range of pages, so the address is aligned:
 * otherwise sampling a slot's header would also map the buffer beside it, which would count as the
 * collector's memory. */
static void *map_range(int descriptor, size_t offset, size_t size)
{
    char *reserved =
        mmap(NULL, size + MAPPING_ALIGNMENT, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (reserved == MAP_FAILED)
        return NULL;
    munmap(reserved, size + MAPPING_ALIGNMENT);
    /* Only a hint: if another thread has taken the range, the kernel chooses another. */
    char *aligned = reserved + -(uintptr_t)reserved % MAPPING_ALIGNMENT;
    void *address =
        mmap(aligned, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, (off_t)offset);
    if (address == MAP_FAILED)
        return NULL;
    madvise(address, size, MADV_DONTDUMP);
    return address;
}

bool mappings_add(GPtrArray *mappings, int descriptor, GError **error)
{
    /* Reading a file that has shrunk, or a huge page that cannot be allocated, raises SIGBUS. */
    struct stat status;
    struct statfs file_system;
    int seals = fcntl(descriptor, F_GET_SEALS);
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(descriptor, &status) ||
        fstatfs(descriptor, &file_system) || file_system.f_type != TMPFS_MAGIC)
        return fail(error, "the shared file is not a sealed memfd with F_SEAL_SHRINK");
    if ((size_t)status.st_size < get_slot_offset(0) ||
        (size_t)status.st_size > MAX_SHARED_FILE_SIZE)
        return fail(error, "the shared file has %jd bytes, expected %zu to %zu",
                    (intmax_t)status.st_size, get_slot_offset(0), MAX_SHARED_FILE_SIZE);
    for (size_t i = 0; i < mappings->len; i++)
        if (((struct mapping *)mappings->pdata[i])->inode == status.st_ino)
            return true;

    /* Opened anew, because `descriptor` shares the process's flock and would keep that alive. */
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", descriptor);
    int reopened = open(path, O_RDWR | O_CLOEXEC);
    struct mapping_header *header =
        reopened < 0 ? NULL : map_range(reopened, 0, MAPPED_HEADER_SIZE);
    if (!header) {
        fail(error, "cannot map the header of the shared file: %s", g_strerror(errno));
        if (reopened >= 0)
            close(reopened);
        return false;
    }
    if (mappings->len == MAX_MAPPINGS)
        g_ptr_array_remove_index(mappings, 0);
    size_t slots_end = MIN((size_t)status.st_size, get_slot_offset(MAPPING_MAX_SLOTS));
    size_t counters_start = header->counters_start;
    if (counters_start >= get_slot_offset(0))
        slots_end = MIN(slots_end, counters_start);
    struct mapping mapping = {
        .header = header,
        .slot_capacity = (slots_end - get_slot_offset(0)) / sizeof(struct slot),
        .descriptor = reopened,
        .inode = status.st_ino,
        .has_counters = (size_t)status.st_size > get_slot_offset(MAPPING_MAX_SLOTS),
    };
    g_ptr_array_add(mappings, g_memdup2(&mapping, sizeof mapping));
    return true;
}

const struct mapping *mappings_get_current(const GPtrArray *mappings)
{
    return mappings->len ? mappings->pdata[mappings->len - 1] : NULL;
}

struct mapping_header *mappings_get_header(const GPtrArray *mappings)
{
    return mappings->len ? mappings_get_current(mappings)->header : NULL;
}

_Atomic uint32_t *mappings_map_disabled_sites(GPtrArray *mappings, uint32_t site_end)
{
    struct mapping *mapping = mappings->pdata[mappings->len - 1];
    size_t size = get_disabled_sites_size(site_end);
    if (size > mapping->disabled_sites_size) {
        void *larger = map_range(mapping->descriptor, MAPPED_HEADER_SIZE, size);
        if (!larger)
            return NULL;
        unmap_range(mapping->disabled_sites, mapping->disabled_sites_size);
        mapping->disabled_sites = larger;
        mapping->disabled_sites_size = size;
    }
    return mapping->disabled_sites;
}

struct slot *mapping_map_slots(const struct mapping *mapping, size_t first, size_t count)
{
    return map_range(mapping->descriptor, get_slot_offset(first), count * sizeof(struct slot));
}

void unmap_slots(struct slot *slots, size_t count)
{
    unmap_range(slots, count * sizeof *slots);
}

bool mapping_is_abandoned(const struct mapping *mapping)
{
    return !flock(mapping->descriptor, LOCK_EX | LOCK_NB);
}
