/* The heap at its peak as a Flame (page/types.d.ts). */
#include "cli/report/sections.h"
#include "schema/analysis/memory/heap_tree.h"

bool append_heap_peak(GString *out, struct query *query, GError **)
{
    g_autoptr(HeapProfile) profile = heap_profile_read(
        query->selection, query->catalog, (struct heap_request){.measure = HEAP_AT_PEAK});
    g_autoptr(CallTree) tree = build_heap_call_tree(profile->totals, HEAP_AT_PEAK, true);
    append_flame_tree(out, query, tree, "bytes");
    return true;
}
