#include "collectord/decode/batches.h"

#include "collectord/decode/output.h"
#include "collectord/decode/records.h"
#include "collectord/decode/stack.h"
#include "collectord/decode/stack_traces.h"
#include "proto/mapping.h"

#include <inttypes.h>

void count_lost_events(struct thread_decoder *thread, uint64_t executed_events, uint64_t time_ns)
{
    if (executed_events <= thread->position.next_event)
        return;
    stack_reset(thread, 0);
    stack_traces_clear(&thread->stack_traces);
    thread_decoder_flush(thread);
    thread->paused_ns = 0;
    output_add_gap(thread, time_ns, executed_events - thread->position.next_event, GAP_UNDELIVERED);
    thread->position.next_event = executed_events;
}

static bool begin_buffer(struct thread_decoder *thread, const struct batch *batch, GError **error)
{
    const struct process_decoder_settings *settings = &thread->process->settings;
    struct __attribute__((packed)) {
        uint32_t head;
        uint64_t time_ns;
    } first = {};
    memcpy(&first, batch->records, MIN(batch->size, sizeof first));
    if (first.head != encode_untimed_head(TAG_CLOCK, 0) &&
        first.head != encode_untimed_head(TAG_REBASE, 0))
        return fail(error, "the first record has tag %u, expected TAG_CLOCK or TAG_REBASE",
                    get_record_tag(first.head));
    count_lost_events(thread, batch->first_event,
                      convert_to_wall_time(first.time_ns, settings->wall_offset_ns));
    if (!thread->position.next_event && !thread->position.sequence && thread->serial == 1)
        stack_restore_after_fork(thread, settings->fork_token, thread->next_chunk_ns);
    thread->position.sequence = batch->sequence;
    thread->position.offset = 0;
    thread->event_at_offset = batch->first_event;
    thread->is_unreadable = false;
    if (thread->is_flush_due) /* the previous buffer had no TAG_TRACER */
        output_flush_if_large(thread);
    thread->is_flush_due = has_short_records(thread);
    return true;
}

static bool decode_from_offset(struct thread_decoder *thread, const struct batch *batch,
                               GError **error)
{
    uint64_t end_event = batch->first_event + batch->event_count;
    bool is_valid =
        thread->is_unreadable || decode_records(thread, batch->records, batch->size, error);
    if (!thread->switch_ns)
        thread->position.offset = batch->size;
    if (thread->event_at_offset > thread->position.next_event) {
        uint64_t new_events = thread->event_at_offset - thread->position.next_event;
        output_add_result(thread,
                          (struct decode_result){.kind = DECODE_EVENTS, .event_count = new_events});
        thread->position.next_event = thread->event_at_offset;
    }
    if (!is_valid)
        return false;
    if (thread->is_unreadable)
        count_lost_events(thread, end_event, thread->clock_ns);
    else if (!thread->switch_ns && thread->event_at_offset != end_event)
        return fail(error, "the records hold %" PRIu64 " events, expected %u",
                    thread->event_at_offset - batch->first_event, batch->event_count);
    if (!has_short_records(thread)) /* otherwise at the next buffer's first timestamp */
        output_flush_if_large(thread);
    return true;
}

/* Leaves the offset in the buffer unchanged, because the group's record will come there. */
static bool decode_uncommitted(struct thread_decoder *thread, const struct batch *batch,
                               GError **error)
{
    if (batch->sequence != thread->position.sequence ||
        batch->first_event != thread->event_at_offset)
        return true;
    uint32_t offset = thread->position.offset;
    thread->position.offset = 0;
    bool is_valid = decode_from_offset(thread, batch, error);
    thread->position.offset = offset;
    thread->event_at_offset = batch->first_event;
    return is_valid;
}

bool decode_batch(struct thread_decoder *thread, const struct batch *batch, GError **error)
{
    if (batch->size > sizeof((struct buffer *)NULL)->records || batch->size % 4 ||
        batch->event_count > batch->size / 4 * GROUP_MAX_EVENTS || batch->first_event > MAX_EVENTS)
        return fail(error, "invalid size or count: size=%zu, events=%u, first_event=%" PRIu64,
                    batch->size, batch->event_count, batch->first_event);
    if (batch->is_uncommitted)
        return decode_uncommitted(thread, batch, error);
    if (!batch->size || !batch->sequence || batch->sequence < thread->position.sequence)
        return true;
    if (batch->sequence > thread->position.sequence && !begin_buffer(thread, batch, error))
        return false;
    return batch->size <= thread->position.offset || decode_from_offset(thread, batch, error);
}
