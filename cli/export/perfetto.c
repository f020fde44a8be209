/* Perfetto's own format: track events in protobuf, all on one packet sequence. */
#include "cli/export/packed.h"
#include "cli/export/perfetto.pb-c.h"
#include "cli/export/track_format.h"
#include "cli/fields/fields.h"

#define SET(message, field, value) ((message).has_##field = true, (message).field = (value))

static Perfetto__TracePacket create_packet(void)
{
    Perfetto__TracePacket packet = PERFETTO__TRACE_PACKET__INIT;
    SET(packet, trusted_packet_sequence_id, 1);
    return packet;
}

static void add_packet(struct track_file *file, Perfetto__TracePacket *packet)
{
    Perfetto__Trace trace = PERFETTO__TRACE__INIT;
    trace.n_packet = 1;
    trace.packet = &packet;
    append_packed(file->out, &trace.base);
}

static void write_header(struct track_file *file)
{
    Perfetto__TracePacket packet = create_packet();
    SET(packet, sequence_flags,
        PERFETTO__TRACE_PACKET__SEQUENCE_FLAGS__SEQ_INCREMENTAL_STATE_CLEARED);
    add_packet(file, &packet);
}

static void add_track(struct track_file *file, const struct track *track)
{
    Perfetto__TrackDescriptor descriptor = PERFETTO__TRACK_DESCRIPTOR__INIT;
    Perfetto__ProcessDescriptor process = PERFETTO__PROCESS_DESCRIPTOR__INIT;
    Perfetto__ThreadDescriptor thread = PERFETTO__THREAD_DESCRIPTOR__INIT;
    Perfetto__CounterDescriptor counter = PERFETTO__COUNTER_DESCRIPTOR__INIT;
    SET(descriptor, uuid, track->id);
    if (track->kind == TRACK_PROCESS) {
        SET(process, pid, track->pid);
        process.process_name = (char *)track->name;
        descriptor.process = &process;
    } else if (track->kind == TRACK_THREAD) {
        SET(thread, pid, track->pid);
        SET(thread, tid, track->tid);
        thread.thread_name = (char *)track->name;
        descriptor.thread = &thread;
    } else {
        SET(descriptor, parent_uuid, track->parent);
        descriptor.name = (char *)track->name;
        descriptor.counter = track->kind == TRACK_COUNTER ? &counter : NULL;
    }
    Perfetto__TracePacket packet = create_packet();
    packet.track_descriptor = &descriptor;
    add_packet(file, &packet);
}

static uint64_t intern_name(struct track_file *file, const char *text)
{
    uint64_t number = (uint64_t)g_hash_table_lookup(file->interned_ids, text);
    if (number)
        return number;
    number = g_hash_table_size(file->interned_ids) + 1;
    g_hash_table_insert(file->interned_ids, g_strdup(text), (void *)number);
    Perfetto__EventName name = PERFETTO__EVENT_NAME__INIT, *names = &name;
    SET(name, iid, number);
    name.name = (char *)text;
    Perfetto__InternedData interned = PERFETTO__INTERNED_DATA__INIT;
    interned.n_event_names = 1;
    interned.event_names = &names;
    Perfetto__TracePacket packet = create_packet();
    packet.interned_data = &interned;
    add_packet(file, &packet);
    return number;
}

static void free_annotation(void *data)
{
    Perfetto__DebugAnnotation *annotation = data;
    g_free(annotation->name);
    g_free(annotation->string_value);
    g_free(annotation);
}

static void add_annotation(GPtrArray *annotations, struct item_argument argument)
{
    Perfetto__DebugAnnotation annotation = PERFETTO__DEBUG_ANNOTATION__INIT;
    annotation.name = g_utf8_make_valid(argument.name, -1);
    if (argument.text)
        annotation.string_value = g_utf8_make_valid(argument.text, -1);
    else
        SET(annotation, uint_value, argument.number);
    g_ptr_array_add(annotations, g_memdup2(&annotation, sizeof annotation));
}

static GPtrArray *create_annotations(const struct item *item)
{
    GPtrArray *annotations = g_ptr_array_new_with_free_func(free_annotation);
    for (size_t i = 0; item->site && i < item->site->layout->n_fields; i++) {
        struct value value = site_get_value(item->site, item->words, i);
        g_autoptr(GString) text = g_string_new(NULL);
        value_append(text, value);
        add_annotation(annotations, (struct item_argument){value.field->name, .text = text->str});
        g_autofree char *export_key = format_export_key(value.field);
        if (export_key)
            add_annotation(annotations, (struct item_argument){export_key, .text = text->str});
    }
    for (size_t i = 0; i < item->argument_count; i++)
        add_annotation(annotations, item->arguments[i]);
    if (item->is_estimate)
        add_annotation(annotations, (struct item_argument){ESTIMATE_ARGUMENT, .text = "true"});
    return annotations;
}

/* The encoded item is a TracePacket that lacks only its timestamp. */
static void encode_item(struct track_file *file, const struct item *item, GString *out)
{
    static const Perfetto__TrackEvent__Type types[] = {
        [ITEM_BEGIN] = PERFETTO__TRACK_EVENT__TYPE__TYPE_SLICE_BEGIN,
        [ITEM_END] = PERFETTO__TRACK_EVENT__TYPE__TYPE_SLICE_END,
        [ITEM_INSTANT] = PERFETTO__TRACK_EVENT__TYPE__TYPE_INSTANT,
        [ITEM_COUNT] = PERFETTO__TRACK_EVENT__TYPE__TYPE_COUNTER,
    };
    Perfetto__TracePacket packet = create_packet();
    Perfetto__TrackEvent event = PERFETTO__TRACK_EVENT__INIT;
    SET(event, type, types[item->kind]);
    SET(event, track_uuid, item->track->id);
    if (item->kind == ITEM_COUNT) {
        SET(event, double_counter_value, item->count);
    } else if (item->kind != ITEM_END && item->is_call) {
        SET(event, name_iid, intern_name(file, item->name));
        SET(packet, sequence_flags,
            PERFETTO__TRACE_PACKET__SEQUENCE_FLAGS__SEQ_NEEDS_INCREMENTAL_STATE);
    } else if (item->kind != ITEM_END) {
        event.name = (char *)item->name;
    }
    event.n_categories = item->category && item->kind != ITEM_END;
    event.categories = (char **)&item->category;
    event.n_flow_ids = item->flow_end == FLOW_SOURCE;
    event.n_terminating_flow_ids = item->flow_end == FLOW_TARGET;
    event.flow_ids = event.terminating_flow_ids = (uint64_t *)&item->flow_id;
    g_autoptr(GPtrArray) annotations = create_annotations(item);
    event.n_debug_annotations = annotations->len;
    event.debug_annotations = (Perfetto__DebugAnnotation **)annotations->pdata;
    packet.track_event = &event;
    append_packed(out, &packet.base);
}

static char *put_varint(char *out, uint64_t value)
{
    for (; value > 0x7f; value >>= 7)
        *out++ = (char)(value | 0x80);
    *out++ = (char)value;
    return out;
}

/* Encodes the timestamp directly, because protobuf-c takes ten times as long per item. */
static char *write_item(char *out, const GString *encoded_item, uint64_t time_ns)
{
    enum { PACKET_TAG = 1 << 3 | 2, TIMESTAMP_TAG = 8 << 3 };
    size_t time_size = (63 - __builtin_clzll(time_ns | 1)) / 7 + 1;
    *out++ = PACKET_TAG;
    out = put_varint(out, 1 + time_size + encoded_item->len);
    *out++ = TIMESTAMP_TAG;
    return mempcpy(put_varint(out, time_ns), encoded_item->str, encoded_item->len);
}

const struct track_format perfetto_format = {.write_header = write_header,
                                             .add_track = add_track,
                                             .encode_item = encode_item,
                                             .write_item = write_item,
                                             .trailer = ""};
