#include "cli/export/tracks.h"

#include "cli/export/call_tracks.h"
#include "cli/export/lock_tracks.h"

#include <inttypes.h>

/* The gaps of each thread get a separate track, because gaps of different threads overlap. */
static void add_gaps(struct track_writer *writer, const GArray *gaps, const struct process *process)
{
    g_autoptr(GHashTable) tracks = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    for (size_t i = 0; i < gaps->len; i++) {
        const struct gap *gap = &g_array_index(gaps, struct gap, i);
        if (gap->process != process)
            continue;
        struct track *track = g_hash_table_lookup(tracks, gap->thread);
        if (!track) {
            g_autofree char *name =
                g_strjoin(" in ", "gaps", gap->thread ? gap->thread->name : NULL, NULL);
            track = g_new(struct track, 1);
            *track =
                add_child_track(writer, *get_process_track(writer, process), TRACK_SPANS, name);
            g_hash_table_insert(tracks, gap->thread, track);
        }
        g_autofree char *name = g_strdup_printf("gap: %s, %" PRIu64 " events lost",
                                                get_gap_reason_name(gap->reason), gap->events);
        add_item(writer, (struct item){.kind = ITEM_BEGIN, track, name},
                 MAX(gap->start_ns, writer->window.from_ns));
        add_item(writer, (struct item){.kind = ITEM_END, track, name},
                 MIN(gap->end_ns, writer->window.to_ns));
    }
}

static void add_processes(struct track_writer *writer)
{
    const struct selection *selection = writer->query->selection;
    g_autoptr(GArray) gaps = selection_list_gaps(selection);
    g_autoptr(GArray) refs = require_chunks(selection);
    sort_chunks_by_thread(refs);
    g_autoptr(GHashTable) first_chunk_indexes =
        g_hash_table_new(NULL, NULL); /* process -> 1 + position */
    const struct chunk_ref *all = (const struct chunk_ref *)refs->data;
    for (size_t i = refs->len; i--;)
        g_hash_table_insert(first_chunk_indexes, all[i].thread->process, (void *)(i + 1));
    for (size_t i = 0; i < selection->processes->len; i++) {
        const struct process *process = selection->processes->pdata[i];
        get_process_track(writer, process);
        g_autoptr(AnnotationTracks) annotations = annotation_tracks_new(writer);
        size_t index = (size_t)g_hash_table_lookup(first_chunk_indexes, process) - 1;
        while (index < refs->len && all[index].thread->process == process) {
            g_autoptr(GArray) thread_refs = take_next_thread_chunks(refs, &index);
            add_thread_tracks(writer, annotations, thread_refs, index - thread_refs->len,
                              refs->len);
        }
        add_gaps(writer, gaps, process);
    }
    report_progress(selection->trace, 1, 1);
}

uint64_t write_tracks(struct query *query, const struct track_format *format)
{
    struct track_writer writer;
    track_writer_begin(&writer, query, format);
    add_processes(&writer);
    if (!writer.is_stopped)
        add_lock_tracks(&writer);
    return track_writer_finish(&writer);
}
