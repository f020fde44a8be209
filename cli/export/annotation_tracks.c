#include "cli/export/annotation_tracks.h"

#include <math.h>

struct annotation_tracks {
    struct track_writer *writer;
    GHashTable *counters;      /* name -> struct track */
    GHashTable *spans;         /* name -> struct track_stack; of the current thread */
    GHashTable *earlier_spans; /* like `spans`, for spans that began before the window */
};

static GHashTable *create_name_table(GDestroyNotify free_value)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_value);
}

struct annotation_tracks *annotation_tracks_new(struct track_writer *writer)
{
    struct annotation_tracks *tracks = g_new(struct annotation_tracks, 1);
    *tracks = (struct annotation_tracks){writer, create_name_table(g_free),
                                         create_name_table(free_track_stack),
                                         create_name_table(free_track_stack)};
    return tracks;
}

void annotation_tracks_free(struct annotation_tracks *tracks)
{
    g_hash_table_unref(tracks->counters);
    g_hash_table_unref(tracks->spans);
    g_hash_table_unref(tracks->earlier_spans);
    g_free(tracks);
}

static const struct track *get_counter_track(struct annotation_tracks *tracks,
                                             const struct process *process, const char *name)
{
    if (!g_hash_table_contains(tracks->counters, name)) {
        struct track track = add_child_track(
            tracks->writer, *get_process_track(tracks->writer, process), TRACK_COUNTER, name);
        g_hash_table_insert(tracks->counters, g_strdup(name), g_memdup2(&track, sizeof track));
    }
    return g_hash_table_lookup(tracks->counters, name);
}

/* Spans need not nest with calls or with each other, so each name has tracks of its own. */
static struct track_stack *get_span_stack(struct track_writer *writer, GHashTable *stacks,
                                          const struct thread *thread, const char *name)
{
    struct track_stack *stack = g_hash_table_lookup(stacks, name);
    if (!stack) {
        stack = create_track_stack(*get_thread_track(writer, thread), TRACK_SPANS, name);
        g_hash_table_insert(stacks, g_strdup(name), stack);
    }
    return stack;
}

static void add_span_item(struct track_writer *writer, enum item_kind kind,
                          struct track_stack *stack, uint32_t level, uint64_t time_ns)
{
    struct item item = {.kind = kind, get_track(writer, stack, level), stack->name};
    add_item(writer, item, time_ns);
}

static void add_span_edge(struct annotation_tracks *tracks, const struct annotation_event *event,
                          const char *name)
{
    struct track_writer *writer = tracks->writer;
    struct track_stack *stack = get_span_stack(writer, tracks->spans, event->thread, name);
    if (event->site->kind == EVENT_SPAN_BEGIN) {
        add_span_item(writer, ITEM_BEGIN, stack, stack->span_count++, event->time_ns);
    } else if (stack->span_count) {
        add_span_item(writer, ITEM_END, stack, --stack->span_count, event->time_ns);
    } else if (writer->window.from_ns) {
        /* All such spans begin with the window, so they nest in each other. */
        stack = get_span_stack(writer, tracks->earlier_spans, event->thread, name);
        add_span_item(writer, ITEM_BEGIN, stack, stack->span_count, writer->window.from_ns);
        add_span_item(writer, ITEM_END, stack, stack->span_count++, event->time_ns);
    }
}

void annotation_tracks_add(struct annotation_tracks *tracks, const struct annotation_event *event)
{
    const struct site *site = event->site;
    if (!site->layout->n_fields)
        return;
    g_autoptr(GString) text = g_string_new(NULL);
    value_append(text, site_get_value(site, event->words, 0));
    g_autofree char *name = g_utf8_make_valid(text->str, -1);
    if (site->kind == EVENT_MARK) {
        const struct track *track = get_track(tracks->writer, event->calls, event->call_depth);
        add_item(tracks->writer, (struct item){.kind = ITEM_INSTANT, track, name}, event->time_ns);
    } else if (site->kind == EVENT_COUNTER) {
        struct item item = {
            ITEM_COUNT, get_counter_track(tracks, event->thread->process, name), name,
            .count = value_get_real(site_get_field(site, event->words, FIELD_VALUE))};
        if (isfinite(item.count))
            add_item(tracks->writer, item, event->time_ns);
    } else if (site->kind == EVENT_SPAN_BEGIN || site->kind == EVENT_SPAN_END) {
        add_span_edge(tracks, event, name);
    }
}

void annotation_tracks_end_thread(struct annotation_tracks *tracks, uint64_t time_ns)
{
    GHashTableIter stacks;
    g_hash_table_iter_init(&stacks, tracks->spans);
    for (struct track_stack *stack; g_hash_table_iter_next(&stacks, NULL, (void **)&stack);)
        while (stack->span_count)
            add_span_item(tracks->writer, ITEM_END, stack, --stack->span_count, time_ns);
    g_hash_table_remove_all(tracks->spans);
    g_hash_table_remove_all(tracks->earlier_spans);
}
