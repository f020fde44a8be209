#include "schema/analysis/memory/working_set.h"

#include "schema/analysis/memory/replay.h"
#include "schema/analysis/memory/shadow.h"

bool measure_working_sets(const struct selection *selection, struct catalog *catalog,
                          const struct steps *steps, unsigned line_shift, struct working_set *sets)
{
    g_autoptr(Replay) replay = replay_accesses(selection, catalog, WITHOUT_OBJECTS);
    g_autoptr(Shadow) last_used =
        shadow_new(); /* 1 + the index of the last step that used the line */
    uint32_t started_count = 0;
    EACH_ACCESS (replay) {
        if (!replay_is_selected(replay, access))
            continue;
        while (!started_count || (started_count < steps->count &&
                                  access->time_ns >= get_step_start(steps, started_count)))
            started_count++;
        struct working_set *set = &sets[started_count - 1];
        set->reads += access->mode & READS ? replay->weight : 0;
        set->writes += access->mode & WRITES ? replay->weight : 0;
        for (uint64_t line = access->address >> line_shift,
                      last = access_get_last_line(access, line_shift);
             line <= last; line++) {
            uint32_t *used = shadow_get_word(last_used, replay->thread->process, line);
            set->lines += *used != started_count;
            set->new_lines += !*used;
            *used = started_count;
        }
    }
    return started_count;
}
