#include "cli/export/track_writer.h"

#include "cli/export/spool.h"

enum { SPARE_SYSTEM_IDS = 1 << 22 }; /* Linux assigns no pid or tid at or above this */

void track_writer_begin(struct track_writer *writer, struct query *query,
                        const struct track_format *format)
{
    *writer = (struct track_writer){
        .query = query,
        .format = format,
        .window = query->selection->window,
        .file = {g_string_new(NULL), g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)},
        .spool = spool_new(query->output),
        .encoded_item = g_string_new(NULL),
        .pids = g_hash_table_new(NULL, NULL),
        .tids = g_hash_table_new(NULL, NULL),
        .owner_tracks = g_hash_table_new_full(NULL, NULL, NULL, g_free),
    };
    format->write_header(&writer->file);
}

uint64_t track_writer_finish(struct track_writer *writer)
{
    g_string_append(writer->file.out, writer->format->trailer);
    flush_output(writer);
    spool_finish(writer->spool);
    g_string_free(writer->file.out, TRUE);
    g_hash_table_unref(writer->file.interned_ids);
    g_string_free(writer->encoded_item, TRUE);
    g_hash_table_unref(writer->pids);
    g_hash_table_unref(writer->tids);
    g_hash_table_unref(writer->owner_tracks);
    return writer->item_count;
}

void flush_output(struct track_writer *writer)
{
    writer->is_stopped = !spool_write(writer->spool, writer->file.out);
}

GString *encode_item(struct track_writer *writer, struct item item, GString *encoded_item)
{
    writer->format->encode_item(&writer->file, &item, g_string_truncate(encoded_item, 0));
    return encoded_item;
}

void add_item(struct track_writer *writer, struct item item, uint64_t time_ns)
{
    write_item(writer, encode_item(writer, item, writer->encoded_item), time_ns);
}

static struct track add_track(struct track_writer *writer, struct track track, const char *name)
{
    g_autofree char *valid = g_utf8_make_valid(name, -1);
    track.id = ++writer->track_count;
    track.name = valid;
    writer->format->add_track(&writer->file, &track);
    track.name = NULL;
    return track;
}

/* Returns `id`, or a spare id if it is in `used_ids`. An exec or a second host can repeat a pid or
 * tid, and viewers would merge the tracks. */
static int32_t allocate_unique_id(struct track_writer *writer, GHashTable *used_ids, int64_t id)
{
    bool usable = id > 0 && id < SPARE_SYSTEM_IDS && g_hash_table_add(used_ids, (void *)id);
    return usable ? (int32_t)id : SPARE_SYSTEM_IDS + writer->spare_id_count++;
}

struct track add_child_track(struct track_writer *writer, struct track parent, enum track_kind kind,
                             const char *name)
{
    parent.parent = parent.id;
    parent.parent_tid = parent.tid;
    parent.kind = kind;
    if (kind == TRACK_DEEP_CALLS || kind == TRACK_BESIDE_THREAD)
        parent.tid = allocate_unique_id(writer, writer->tids, 0);
    return add_track(writer, parent, name);
}

static const struct track *save_owner_track(struct track_writer *writer, const void *owner,
                                            struct track track)
{
    struct track *copy = g_memdup2(&track, sizeof track);
    g_hash_table_insert(writer->owner_tracks, (void *)owner, copy);
    return copy;
}

const struct track *get_process_track(struct track_writer *writer, const struct process *process)
{
    const struct track *known = g_hash_table_lookup(writer->owner_tracks, process);
    if (known)
        return known;
    int32_t pid = allocate_unique_id(writer, writer->pids, process->pid);
    struct track track = {TRACK_PROCESS, .pid = pid, .tid = pid};
    return save_owner_track(writer, process, add_track(writer, track, process->command));
}

const struct track *get_thread_track(struct track_writer *writer, const struct thread *thread)
{
    const struct track *known = g_hash_table_lookup(writer->owner_tracks, thread);
    if (known)
        return known;
    struct track track = *get_process_track(writer, thread->process);
    track.tid = allocate_unique_id(writer, writer->tids, thread->tid);
    return save_owner_track(writer, thread,
                            add_child_track(writer, track, TRACK_THREAD, thread->name));
}

struct track add_track_beside_thread(struct track_writer *writer, const struct thread *thread,
                                     const char *content)
{
    const struct track *parent = get_thread_track(writer, thread);
    g_autofree char *name = g_strdup_printf("%s %d (%s)", thread->name, parent->tid, content);
    return add_child_track(writer, *parent, TRACK_BESIDE_THREAD, name);
}

struct track_stack *create_track_stack(struct track parent, enum track_kind kind, const char *name)
{
    struct track_stack *stack = g_new(struct track_stack, 1);
    *stack = (struct track_stack){.kind = kind,
                                  .parent = parent,
                                  .name = g_strdup(name),
                                  .tracks = g_ptr_array_new_with_free_func(g_free)};
    return stack;
}

void free_track_stack(void *data)
{
    struct track_stack *stack = data;
    g_ptr_array_unref(stack->tracks);
    g_free(stack->name);
    g_free(stack);
}

static void extend_track_stack(struct track_writer *writer, struct track_stack *stack)
{
    uint32_t outer_levels = stack->tracks->len * TRACK_MAX_DEPTH;
    g_autofree char *name = outer_levels
                                ? g_strdup_printf("%s (depth %u to %u)", stack->name,
                                                  outer_levels + 1, outer_levels + TRACK_MAX_DEPTH)
                                : g_strdup(stack->name);
    struct track track = add_child_track(writer, stack->parent, stack->kind, name);
    g_ptr_array_add(stack->tracks, g_memdup2(&track, sizeof track));
    if (outer_levels)
        trace_add_note(
            writer->query->trace,
            "Perfetto shows at most %d levels on a track, so deeper calls and spans continue "
            "on tracks such as 'NAME (depth %d to %d)'",
            TRACK_MAX_DEPTH, TRACK_MAX_DEPTH + 1, 2 * TRACK_MAX_DEPTH);
}

const struct track *get_track(struct track_writer *writer, struct track_stack *stack,
                              uint32_t level)
{
    while (stack->tracks->len <= level / TRACK_MAX_DEPTH)
        extend_track_stack(writer, stack);
    return stack->tracks->pdata[level / TRACK_MAX_DEPTH];
}
