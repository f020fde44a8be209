/* The Trace Event format: JSON, with times in microseconds. */
#include "cli/export/track_format.h"

#include "cli/fields/fields.h"
#include "cli/output/quoting.h"

#include <inttypes.h>

static void write_header(struct track_file *file)
{
    g_string_append(file->out, "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[");
}

static void append_pid_and_tid(GString *out, const struct track *track)
{
    g_string_append_printf(out, ",\"pid\":%d,\"tid\":%d", track->pid, track->tid);
}

static void add_sort_index(GString *out, int32_t pid, int32_t tid, uint64_t index)
{
    g_string_append(out, ",\n{\"ph\":\"M\",\"name\":\"thread_sort_index\"");
    append_pid_and_tid(out, &(struct track){.pid = pid, .tid = tid});
    g_string_append_printf(out, ",\"args\":{\"sort_index\":%" PRIu64 "}}", index);
}

/* The first track precedes every item, so only it has no leading comma. */
static void add_track(struct track_file *file, const struct track *track)
{
    if (track->kind > TRACK_BESIDE_THREAD)
        return;
    g_string_append_printf(file->out, "%s\n{\"ph\":\"M\",\"name\":\"%s_name\"",
                           track->id > 1 ? "," : "",
                           track->kind == TRACK_PROCESS ? "process" : "thread");
    append_pid_and_tid(file->out, track);
    append_json_string(g_string_append(file->out, ",\"args\":{\"name\":"), track->name);
    g_string_append(file->out, "}}");
    /* The format has no child tracks, so this one is a thread that sorts after its parent. */
    if (track->kind == TRACK_BESIDE_THREAD) {
        add_sort_index(file->out, track->pid, track->parent_tid, 2 * track->parent);
        add_sort_index(file->out, track->pid, track->tid, 2 * track->parent + 1);
    }
}

/* Appends the item's values as members of a JSON object, without the braces. */
static void append_members(const struct item *item, GString *out)
{
    size_t start = out->len;
    append_fields(out, item->site, item->words, FIELDS_EXPORT);
    g_string_erase(g_string_truncate(out, out->len - 1), (ssize_t)start, 1);
}

static void append_key(GString *out, const char *name)
{
    append_json_string(g_string_append(out, out->str[out->len - 1] == '{' ? "" : ","), name);
    g_string_append_c(out, ':');
}

/* A call's arguments go in its end event, because speedscope makes the "args" of a begin event part
 * of the frame's name. Perfetto and chrome://tracing merge the "args" of both events. */
static void append_values(const struct item *item, GString *out)
{
    g_string_append(out, ",\"args\":{");
    if (item->deferred_values)
        g_string_append(g_string_append(out, item->deferred_values->str), item->site ? ", " : "");
    if (item->site)
        append_members(item, out);
    for (size_t i = 0; i < item->argument_count; i++) {
        append_key(out, item->arguments[i].name);
        if (item->arguments[i].text)
            append_json_string(out, item->arguments[i].text);
        else
            g_string_append_printf(out, "%" PRIu64, item->arguments[i].number);
    }
    if (item->is_estimate) {
        append_key(out, ESTIMATE_ARGUMENT);
        g_string_append(out, "true");
    }
    g_string_append_c(out, '}');
}

static void encode_item(struct track_file *, const struct item *item, GString *out)
{
    bool span = item->track->kind == TRACK_SPANS;
    /* Viewers bind no flow to an instant event, so the end of one is a complete event. */
    const char *phases = span ? "be" : item->flow_end ? "BEX" : "BEiC";
    g_string_append_printf(out, ",\n{\"ph\":\"%c\",\"name\":", phases[item->kind]);
    append_json_string(out, item->name);
    append_pid_and_tid(out, item->track);
    if (span)
        g_string_append_printf(out, ",\"cat\":\"span\",\"id\":%" PRIu64, item->track->id);
    if (item->category)
        append_json_string(g_string_append(out, ",\"cat\":"), item->category);
    else if (item->kind == ITEM_INSTANT && item->is_call)
        g_string_append(out, ",\"cat\":\"call\"");
    if (item->flow_end)
        g_string_append_printf(out, ",\"dur\":0,\"bind_id\":%" PRIu64 ",\"flow_%s\":true",
                               item->flow_id, item->flow_end == FLOW_SOURCE ? "out" : "in");
    if (item->kind == ITEM_COUNT)
        g_string_append_printf(out, ",\"args\":{\"value\":%.17g}", item->count);
    if (item->site || item->deferred_values || item->is_estimate || item->argument_count)
        append_values(item, out);
    g_string_append(out, ",\"ts\":");
}

static char *put_three_digits(char *out, unsigned number)
{
    out[0] = '0' + number / 100;
    out[1] = '0' + number / 10 % 10;
    out[2] = '0' + number % 10;
    return out + 3;
}

static char *put_integer(char *out, uint64_t number)
{
    if (number >= 1000)
        return put_three_digits(put_integer(out, number / 1000), number % 1000);
    if (number >= 100)
        return put_three_digits(out, number);
    if (number >= 10)
        *out++ = '0' + number / 10;
    *out++ = '0' + number % 10;
    return out;
}

/* Formats the time directly, because printf would take nine tenths of the time. */
static char *write_item(char *out, const GString *encoded_item, uint64_t time_ns)
{
    out = put_integer(mempcpy(out, encoded_item->str, encoded_item->len), time_ns / 1000);
    *out++ = '.';
    out = put_three_digits(out, time_ns % 1000);
    *out++ = '}';
    return out;
}

const struct track_format chrome_format = {
    .write_header = write_header,
    .add_track = add_track,
    .encode_item = encode_item,
    .defer_values = append_members,
    .write_item = write_item,
    .trailer = "\n]}\n",
    /* At equal times speedscope applies an end event before a begin event whose name or "args"
     * differ, so a begin and an end event at one time could leave the call open. */
    .writes_empty_calls_as_instants = true,
};
