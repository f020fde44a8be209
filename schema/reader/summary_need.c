#include "schema/reader/summary_need.h"

#include "schema/store/interval_rows.h"

static bool is_gap_summarized(const struct gap *gap, enum interval_kind kind)
{
    const struct run *run = gap->process->run;
    return (gap->reason == GAP_STORE_FAILED || gap->reason == GAP_NOT_EXTRACTED) &&
           store_has_interval_rows(run->store) &&
           store_run(run->store,
                     "SELECT 1 FROM interval_summaries WHERE run = ? AND kind = ? AND process = ?"
                     " AND start_ns <= ? AND end_ns >= ? LIMIT 1",
                     "iiiii", run->row, (int64_t)kind, gap->process->row, gap->end_ns,
                     gap->start_ns);
}

bool needs_interval_summaries(const struct selection *selection, enum interval_kind kind)
{
    if (find_unstored(selection, false).chunks)
        return true;
    g_autoptr(GArray) gaps = selection_list_gaps(selection);
    for (size_t i = 0; i < gaps->len; i++)
        if (is_gap_summarized(&g_array_index(gaps, struct gap, i), kind))
            return true;
    return false;
}
