#include "schema/analysis/memory/mapped_ranges.h"

/* The tree's key is `end`, so the first range above an address is its upper bound. */
struct mapped_range {
    uint64_t start, end;
    struct range_owner owner;
};

static int compare_addresses(const void *left, const void *right, void *)
{
    return ((uintptr_t)left > (uintptr_t)right) - ((uintptr_t)left < (uintptr_t)right);
}

GTree *mapped_ranges_new(void)
{
    return g_tree_new_full(compare_addresses, NULL, NULL, g_free);
}

/* Returns the number of ranges added, which is 0 if [start, end) is empty. */
static uint64_t add_range(GTree *ranges, uint64_t start, uint64_t end, struct range_owner owner)
{
    struct mapped_range range = {start, end, owner};
    if (start < end)
        g_tree_insert(ranges, (void *)end, g_memdup2(&range, sizeof range));
    return start < end;
}

/* Returns whether any range overlapped [start, end). */
static bool remove_range(GTree *ranges, uint64_t start, uint64_t end, range_callback *on_change,
                         void *data)
{
    bool has_removed = false;
    for (GTreeNode *node; start < end && (node = g_tree_upper_bound(ranges, (void *)start));) {
        struct mapped_range range = *(struct mapped_range *)g_tree_node_value(node);
        if (range.start >= end)
            break;
        g_tree_remove(ranges, (void *)range.end);
        uint64_t part_count = add_range(ranges, range.start, start, range.owner) +
                              add_range(ranges, end, range.end, range.owner);
        on_change(range.owner,
                  (struct amount){part_count - 1, MAX(start, range.start) - MIN(end, range.end)},
                  data);
        has_removed = true;
    }
    return has_removed;
}

void mapped_ranges_apply(GTree *ranges, const struct heap_event *event, bool *has_unmapped,
                         struct range_owner owner, range_callback *on_change, void *data)
{
    uint64_t start = event->address, end = start + MIN(event->size, ~start);
    bool has_removed = remove_range(ranges, start, end, on_change, data);
    if (event->kind == HEAP_EVENT_UNMAP)
        *has_unmapped = has_removed;
    else if ((event->kind == HEAP_EVENT_MAP || *has_unmapped) && owner.pointer &&
             add_range(ranges, start, end, owner))
        on_change(owner, (struct amount){1, end - start}, data);
}

void mapped_ranges_clear(GTree *ranges, range_callback *on_change, void *data)
{
    remove_range(ranges, 0, UINT64_MAX, on_change, data);
}
