#include "collectord/decode/short_records.h"

#include "collectord/decode/output.h"

enum { TAG_BITS_MASK = KEY_NO_TAG | RECORD_IS_SHORT };

void refresh_top_key(struct thread_decoder *thread)
{
    struct stack_frame *top = thread->top;
    if (top == thread->root)
        return;
    if (top->offset == thread->root->offset) /* see struct signal_stack */
        top->key = 0;
    else if (!top->key)
        top->key = encode_frame_key(top->offset, KEY_NO_TAG);
}

uint32_t find_short_tag_site(struct process_decoder *process, uint16_t short_tag)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&process->mutex);
    const GArray *sites = process->short_tag_sites;
    return short_tag < sites->len ? g_array_index(sites, uint32_t, short_tag) : 0;
}

void reserve_short_site(struct thread_decoder *thread, uint16_t short_tag)
{
    output_get_builder(thread);
    uint32_t old_count = thread->short_site_count;
    if (short_tag >= old_count) {
        uint32_t count = thread->short_site_count = 1U << g_bit_storage(short_tag);
        thread->short_sites = g_renew(struct short_site, thread->short_sites, count);
        memset(thread->short_sites + old_count, 0, (count - old_count) * sizeof(struct short_site));
    }
}

void append_short_record(struct thread_decoder *thread, uint32_t unit, const struct op_identity *op)
{
    reserve_short_site(thread, get_short_tag(unit));
    struct chunk_builder *builder = thread->builder;
    struct short_site site = {.function = op->function,
                              .op_index = chunk_builder_intern(builder, op, 1, NULL)};
    chunk_builder_append(builder, op, 0, NULL);
    int32_t tag_bits = unit & KEY_NO_TAG, entry_tag_bits = tag_bits;
    if (op->kind == OP_CALL) {
        uint64_t offset = thread->base_offset + get_short_frame_offset(unit);
        *++thread->top = (struct stack_frame){.offset = offset,
                                              .function = op->function,
                                              .start_ns = builder->writer.now_ns,
                                              .start_error_ns = TIME_ERROR_UNKNOWN,
                                              .key = encode_frame_key(offset, tag_bits)};
        site.min_difference = TAG_BITS_MASK + 1;
        site.range = ROOT_KEY;
        site.stack_step = sizeof(struct stack_frame);
    } else {
        uint64_t key = thread->top--->key;
        entry_tag_bits = key ? key & KEY_NO_TAG : KEY_NO_TAG;
        site.min_difference = entry_tag_bits - tag_bits - RECORD_IS_SHORT;
        site.range = RECORD_IS_SHORT;
        site.stack_step = -(int)sizeof(struct stack_frame);
    }
    if (tag_bits != KEY_NO_TAG && entry_tag_bits != KEY_NO_TAG)
        thread->short_sites[get_short_tag(unit)] = site;
}

/* Fills in the frames that decode_short_records has pushed. */
static void complete_frames(struct thread_decoder *thread, uint64_t base_key, uint64_t now_ns)
{
    for (struct stack_frame *frame = thread->top; frame->key & RECORD_IS_SHORT; frame--) {
        uint32_t unit = frame->key - base_key;
        frame->offset = thread->base_offset + get_short_frame_offset(unit);
        frame->function = thread->short_sites[get_short_tag(unit)].function;
        frame->start_ns = now_ns;
        frame->start_error_ns = TIME_ERROR_UNKNOWN;
        frame->key -= RECORD_IS_SHORT;
    }
}

/* Entries and exits come in no predictable order, so the loop has no branch on that: it always
 * writes a key above the top, and then moves the top up or down. That key still has
 * RECORD_IS_SHORT, which marks the rest of the frame as not written. */
const uint8_t *decode_short_records(struct thread_decoder *thread, uint8_t **op_column,
                                    uint64_t now_ns, const uint8_t *cursor, const uint8_t *end)
{
    /* Counted from the lowest frame in range, because the base may lie above the stack's top. */
    const int64_t lowest_frame = get_short_frame_offset(UINT32_C(1) << 31);
    const uint64_t base_key = encode_frame_key(thread->base_offset + lowest_frame, 0) -
                              (uint64_t)(lowest_frame * (1 << RECORD_FRAME_SHIFT));
    const char *sites = (const char *)thread->short_sites;
    /* With RECORD_IS_SHORT subtracted, a record with a tag in the table has none of these bits. */
    const int64_t invalid_bits = TAG_BITS_MASK & ~(2 * thread->short_site_count - 2);
    const struct stack_frame *last = thread->last;
    struct stack_frame *top = thread->top;
    uint8_t *out = *op_column;
    if (!sites)
        return cursor;
    for (; cursor < end; cursor += RECORD_UNIT_SIZE, out += sizeof(uint16_t)) {
        int32_t unit;
        memcpy(&unit, cursor, sizeof unit);
        int64_t fields = (int64_t)unit - RECORD_IS_SHORT;
        if (G_UNLIKELY(fields & invalid_bits))
            break;
        const struct short_site *site =
            (const void *)(sites + (fields & KEY_NO_TAG) * (sizeof *site / 2));
        uint64_t key = base_key + unit;
        if (G_UNLIKELY(top->key - key - site->min_difference > site->range))
            break;
        top[1].key = key;
        top = (struct stack_frame *)((char *)top + site->stack_step);
        memcpy(out, &site->op_index, sizeof(uint16_t));
        if (G_UNLIKELY(top > last)) {
            top--;
            break;
        }
    }
    thread->top = top;
    complete_frames(thread, base_key, now_ns);
    *op_column = out;
    return cursor;
}
