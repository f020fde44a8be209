/* Writes tracks and their items in a format, and assigns their ids. */
#ifndef INSTR_CLI_EXPORT_TRACK_WRITER_H
#define INSTR_CLI_EXPORT_TRACK_WRITER_H

#include "cli/export/track_format.h"
#include "cli/framework/query.h"

struct track_writer {
    struct query *query;
    const struct track_format *format;
    struct window window;
    struct track_file file;
    struct spool *spool;
    bool is_stopped; /* a write has failed */
    GString *encoded_item;
    uint64_t track_count, item_count;
    GHashTable *pids, *tids;
    int32_t spare_id_count;
    GHashTable *owner_tracks; /* struct process or struct thread -> struct track */
};

/* Writes the format's header. */
void track_writer_begin(struct track_writer *writer, struct query *query,
                        const struct track_format *format);
/* Writes the trailer and frees the writer's memory. Returns the number of items written. */
uint64_t track_writer_finish(struct track_writer *writer);

/* Both add the track on first use. */
const struct track *get_process_track(struct track_writer *writer, const struct process *process);
const struct track *get_thread_track(struct track_writer *writer, const struct thread *thread);
struct track add_child_track(struct track_writer *writer, struct track parent, enum track_kind kind,
                             const char *name);
/* Adds a TRACK_BESIDE_THREAD, named as "worker 1234 (`content`)". */
struct track add_track_beside_thread(struct track_writer *writer, const struct thread *thread,
                                     const char *content);

/* Encodes `item` into `encoded_item`, and returns that. */
GString *encode_item(struct track_writer *writer, struct item item, GString *encoded_item);
void add_item(struct track_writer *writer, struct item item, uint64_t time_ns);
void flush_output(struct track_writer *writer);

enum { FLUSH_BYTES = 512 << 10 };

static inline void write_item(struct track_writer *writer, const GString *encoded_item,
                              uint64_t time_ns)
{
    GString *out = writer->file.out;
    size_t used = out->len;
    if (G_UNLIKELY(used + encoded_item->len + TRACK_MAX_TIMESTAMP_BYTES >= out->allocated_len))
        g_string_set_size(out, used + encoded_item->len + TRACK_MAX_TIMESTAMP_BYTES);
    uint64_t origin_ns = writer->query->origin_ns;
    out->len = writer->format->write_item(out->str + used, encoded_item,
                                          MAX(time_ns, origin_ns) - origin_ns) -
               out->str;
    writer->item_count++;
    if (G_UNLIKELY(out->len >= FLUSH_BYTES))
        flush_output(writer);
}

/* The tracks of one stack of slices: each holds TRACK_MAX_DEPTH levels, and is added on first use.
 */
struct track_stack {
    enum track_kind kind; /* of the tracks that are added */
    struct track parent;
    char *name;
    GPtrArray *tracks;   /* struct track */
    uint32_t span_count; /* spans that occupy a level */
};

struct track_stack *create_track_stack(struct track parent, enum track_kind kind, const char *name);
void free_track_stack(void *data);
/* The track for an item that has `level` slices of `stack` around it. */
const struct track *get_track(struct track_writer *writer, struct track_stack *stack,
                              uint32_t level);

#endif
