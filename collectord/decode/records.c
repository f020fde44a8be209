/* The collector's hot loop.
 *
 * decode_fast handles the common records: events at sites that the open chunk already has, which
 * need no more than one push or pop. decode_slow handles any other record: it either consumes the
 * record, or changes the stack and the site cache so that decode_fast can. */
#include "collectord/decode/records.h"

#include "collectord/decode/output.h"
#include "collectord/decode/samples.h"
#include "collectord/decode/short_records.h"
#include "collectord/decode/stack.h"
#include "collectord/decode/stack_traces.h"
#include "collectord/decode/states.h"
#include "proto/records.h"

#include <inttypes.h>

static inline uint64_t load_word(const uint8_t *cursor)
{
    uint64_t word;
    memcpy(&word, cursor, sizeof word);
    return word;
}

static inline uint32_t load_unit(const uint8_t *cursor)
{
    uint32_t unit;
    memcpy(&unit, cursor, sizeof unit);
    return unit;
}

static inline uint64_t get_elapsed_ns(uint64_t head, uint64_t tick_rate)
{
    return get_record_ticks(head) * tick_rate >> 32;
}

/* The state that decode_fast keeps in registers. */
struct fast_state {
    const uint8_t *cursor, *end;
    struct column_writer writer;
    struct stack_frame *top, *last;
    uint64_t *last_words;
    uint64_t clock_ns, base_offset, tick_rate;
    uint64_t extra_event_count;
};

/* False, with nothing changed, if the record needs decode_slow. */
static inline __attribute__((always_inline)) bool
decode_cached_record(struct fast_state *state, const struct cached_site *site,
                     struct record_shape shape)
{
    const uint8_t *cursor = state->cursor;
    struct column_writer *writer = &state->writer;
    if (G_UNLIKELY(cursor + get_record_size(shape.is_timed, shape.word_count) > state->end))
        return false;
    if (shape.is_timed) {
        uint64_t head = load_word(cursor),
                 offset = state->base_offset + get_timed_frame_offset(head);
        uint64_t time_ns = state->clock_ns + get_elapsed_ns(head, state->tick_rate);
        const struct stack_frame *top = state->top;
        if (shape.op_kind == OP_CALL) {
            if (G_UNLIKELY(offset >= top->offset) || G_UNLIKELY(top == state->last))
                return false;
        } else if (op_is_pop(shape.op_kind)) {
            if (G_UNLIKELY(offset != top->offset) || G_UNLIKELY(site->function != top->function))
                return false;
            state->top--;
        }
        column_writer_put_time(writer, time_ns);
        if (shape.op_kind == OP_CALL)
            *++state->top = (struct stack_frame){offset, site->function, writer->now_ns, 0,
                                                 encode_frame_key(offset, KEY_NO_TAG)};
    } else if (G_UNLIKELY(site->is_group != (bool)(load_unit(cursor) & RECORD_IS_GROUP))) {
        return false;
    }
    column_writer_put_op(writer, site->op_index);
    if (!shape.is_timed)
        state->extra_event_count += site->extra_event_count;
    if (shape.op_kind == OP_CLOCK)
        state->extra_event_count--;
    cursor += get_record_size(shape.is_timed, 0);
    if (shape.size_word)
        column_writer_add_access_size(writer, load_word(cursor + 8 * (shape.size_word - 1)));
    column_writer_put_words(writer, state->last_words + site->first_word, cursor, shape.word_count);
    state->cursor = cursor + 8 * shape.word_count;
    return true;
}

static inline bool is_same_shape(struct record_shape a, struct record_shape b)
{
    return !memcmp(&a, &b, sizeof a);
}

static const struct record_shape checkpoint_shape = {OP_CLOCK, .is_timed = true};

/* Returns the first record that needs decode_slow, or that is not before `stop`. */
__attribute__((noinline)) static const uint8_t *decode_fast(struct thread_decoder *thread,
                                                            const uint8_t *cursor,
                                                            const uint8_t *stop, const uint8_t *end,
                                                            uint64_t tick_rate)
{
    /* Each shape gets an inlined copy of decode_cached_record, with its tests folded away. */
    const struct record_shape call_shape = {OP_CALL, .is_timed = true},
                              return_shape = {OP_RETURN, .is_timed = true};
    const struct record_shape access_shape = {OP_EVENT, .word_count = 1};
    struct chunk_builder *builder = thread->builder;
    chunk_builder_reserve(builder, (end - cursor) / 4, (end - cursor) / 8);
    const struct site_cache cache = thread->site_cache;
    struct fast_state state = {cursor,           end,
                               builder->writer,  thread->top,
                               thread->last,     (uint64_t *)builder->last_words->data,
                               thread->clock_ns, thread->base_offset,
                               tick_rate,        0};
    for (bool is_decoded = true; is_decoded && state.cursor < stop;) {
        if (load_unit(state.cursor) & RECORD_IS_SHORT) {
            uint8_t *op_column = state.writer.at[COLUMN_OPS];
            thread->top = state.top;
            state.cursor =
                decode_short_records(thread, &op_column, state.writer.now_ns, state.cursor, stop);
            state.top = thread->top;
            state.writer.at[COLUMN_OPS] = op_column;
            if (state.cursor >= stop || load_unit(state.cursor) & RECORD_IS_SHORT)
                break;
        }
        const struct cached_site *site =
            site_cache_probe(cache, get_record_tag(load_unit(state.cursor)));
        if (G_UNLIKELY(!site->key))
            break;
        if (is_same_shape(site->shape, call_shape))
            is_decoded = decode_cached_record(&state, site, call_shape);
        else if (is_same_shape(site->shape, return_shape))
            is_decoded = decode_cached_record(&state, site, return_shape);
        else if (is_same_shape(site->shape, checkpoint_shape))
            is_decoded = decode_cached_record(&state, site, checkpoint_shape);
        else if (is_same_shape(site->shape, access_shape))
            is_decoded = decode_cached_record(&state, site, access_shape);
        else if (G_LIKELY(!site->shape.is_timed && !site->shape.size_word))
            is_decoded = decode_cached_record(
                &state, site,
                (struct record_shape){OP_EVENT, .word_count = site->shape.word_count});
        else
            is_decoded = decode_cached_record(&state, site, site->shape);
    }
    uint64_t events =
        (state.writer.at[COLUMN_OPS] - builder->writer.at[COLUMN_OPS]) / sizeof(uint16_t) +
        state.extra_event_count;
    state.writer.events += events;
    thread->event_at_offset += events;
    builder->writer = state.writer;
    thread->top = state.top;
    return state.cursor;
}

/* Sampling leaves events out here, and each later one stands for `weight` events. */
static void skip_sample(struct thread_decoder *thread, uint32_t weight)
{
    stack_reset(thread, 0);
    if (weight != thread->sample_weight)
        thread_decoder_flush(thread);
    thread->sample_weight = weight;
}

static void decode_untimed_control(struct thread_decoder *thread, enum control_tag tag,
                                   uint64_t word, bool is_repeated)
{
    uint64_t time_ns = convert_to_wall_time(word, thread->process->settings.wall_offset_ns);
    if (tag == TAG_STACK)
        thread->base_offset = (word - thread->stack_top) & ~UINT64_C(7);
    else if (tag == TAG_CLOCK || tag == TAG_REBASE)
        thread->clock_ns = time_ns;
    else if (tag == TAG_SKIP)
        skip_sample(thread, MIN(word, MAX_SAMPLE_WEIGHT));
    if (is_repeated)
        return;

    if (tag == TAG_CLOCK || tag == TAG_REBASE)
        output_resume(thread, time_ns);
    if (tag == TAG_CLOCK) {
        output_append_op(thread, OP_CLOCK, time_ns);
    } else if (tag == TAG_FORK) {
        stack_save_for_fork(thread, word);
    } else if (tag == TAG_SIGNAL_STACK) {
        stack_set_signal_stack(thread, word % (UINT64_C(1) << RECORD_ADDRESS_BITS),
                               word >> RECORD_ADDRESS_BITS << 10);
    } else if (tag == TAG_PAUSE && (time_ns != thread->last_pause_ns || thread->builder)) {
        thread->last_pause_ns = time_ns;
        states_estimate_until(thread, time_ns);
        stack_reset(thread, time_ns);
        output_pause(thread, time_ns);
    } else if (tag == TAG_SNAPSHOT) {
        output_add_result(thread,
                          (struct decode_result){.kind = DECODE_SNAPSHOT, .time_ns = time_ns});
    }
}

static void append_checkpoint(struct thread_decoder *thread, uint64_t time_ns)
{
    output_append_op(thread, OP_CLOCK, time_ns);
    if (thread->is_flush_due)
        output_flush_if_large(thread);
    thread->is_flush_due = false;
}

static void decode_timed_control(struct thread_decoder *thread, const uint8_t *record,
                                 uint64_t tick_rate)
{
    uint64_t time_ns = thread->clock_ns + get_elapsed_ns(load_word(record), tick_rate);
    if (get_record_tag(load_unit(record)) == TAG_TRACER) {
        append_checkpoint(thread, convert_to_wall_time(load_word(record + 8),
                                                       thread->process->settings.wall_offset_ns));
        states_add_tracer_time(thread, time_ns);
        return;
    }
    append_checkpoint(thread, time_ns);
    uint16_t op_index =
        chunk_builder_intern(output_get_builder(thread),
                             &(struct op_identity){.kind = OP_CLOCK, .timed = true}, 1, NULL);
    site_cache_insert(&thread->site_cache, TAG_CHECKPOINT,
                      (struct cached_site){.op_index = op_index, .shape = checkpoint_shape});
}

static void decode_reading(struct thread_decoder *thread, const uint8_t *record, bool is_repeated)
{
    struct state_reading reading;
    memcpy(&reading, record + RECORD_UNIT_SIZE, sizeof reading);
    reading.time_ns =
        convert_to_wall_time(reading.time_ns, thread->process->settings.wall_offset_ns);
    if (is_repeated)
        states_replay_reading(thread, reading);
    else
        states_add_reading(thread, reading);
}

static struct op_identity get_op_identity(const struct site_table *table, uint32_t index)
{
    static const uint8_t kinds[G_N_ELEMENTS(role_properties)] = {
        [INSTR__ROLE__ROLE_PLAIN] = OP_EVENT,
        [INSTR__ROLE__ROLE_ENTER] = OP_CALL,
        [INSTR__ROLE__ROLE_EXIT] = OP_RETURN,
        [INSTR__ROLE__ROLE_UNWIND] = OP_THROW,
    };
    const struct site *site = &table->sites[index];
    return (struct op_identity){table->hash,
                                site->function,
                                index,
                                kinds[site->role],
                                site->is_timed,
                                site->word_count,
                                site->access_size == UINT32_MAX ? UINT64_MAX : site->access_size};
}

static void cache_site(struct thread_decoder *thread, uint32_t tag, const struct site_table *table,
                       const struct record_layout *layout, bool is_group)
{
    struct op_identity identities[GROUP_MAX_EVENTS];
    identities[0] = (struct op_identity){}; /* the analyzer allows a layout with no event */
    uint8_t size_word = 0;
    for (uint32_t i = 0, word = 0, recorded = 0; i < layout->event_count; i++) {
        const struct site *site = &table->sites[layout->sites[i]];
        identities[i] = get_op_identity(table, layout->sites[i]);
        for (uint32_t word_number = 1; word_number <= site->word_count; word_number++) {
            bool is_recorded = !layout->base_references[word++];
            recorded += is_recorded;
            if (word_number == site->size_word && is_recorded && !size_word)
                size_word = recorded;
            else if (word_number == site->size_word)
                identities[i].access_size = UINT64_MAX;
        }
    }
    struct chunk_builder *builder = output_get_builder(thread);
    uint16_t op = chunk_builder_intern(
        builder, identities, layout->event_count,
        layout->recorded_word_count < layout->word_count ? layout->base_references : NULL);
    struct cached_site cached = {
        .function = identities->function,
        .first_word = g_array_index(builder->chunk->ops, struct chunk_op, op).first_word,
        .op_index = op,
        .shape = {identities->kind, identities->timed, layout->recorded_word_count, size_word},
        .extra_event_count = layout->event_count - 1,
        .is_group = is_group,
    };
    site_cache_insert(&thread->site_cache, tag, cached);
}

/* Appends the events of a group from index `first` on, each as an op of its own. */
static void expand_group(struct thread_decoder *thread, const struct site_table *table,
                         const struct record_layout *layout, const uint8_t *recorded,
                         uint64_t first)
{
    uint64_t words[INSTR_MAX_WORDS];
    for (uint32_t i = 0; i < layout->word_count; i++) {
        int32_t base_reference = layout->base_references[i];
        words[i] = base_reference ? derive_word(&words[i], base_reference) : load_word(recorded);
        recorded += base_reference ? 0 : 8;
    }
    for (uint32_t i = 0, word = 0; i < layout->event_count; i++) {
        const struct site *site = &table->sites[layout->sites[i]];
        struct op_identity identity = get_op_identity(table, layout->sites[i]);
        if (i >= first)
            chunk_builder_append(output_get_builder(thread), &identity, 0, words + word);
        if (i >= first && site->size_word)
            column_writer_add_access_size(&thread->builder->writer,
                                          words[word + site->size_word - 1]);
        word += site->word_count;
    }
}

/* Readies the stack for a record that has a role, unless it sets thread->switch_ns. `time_ns` is 0
 * for a short record. */
static bool prepare_stack(struct thread_decoder *thread, const struct site *site, uint64_t offset,
                          uint64_t time_ns)
{
    if (offset == thread->root->offset)
        return false;
    bool is_switch =
        site->role == INSTR__ROLE__ROLE_SWITCH ||
        (site->role != INSTR__ROLE__ROLE_ENTER && stack_is_on_other_stack(thread, offset));
    /* A short record on another stack directly follows a checkpoint. */
    uint64_t switch_ns = time_ns ? time_ns : thread->builder->writer.now_ns;
    if (is_switch && thread->process->is_multithreaded &&
        switch_ns > thread->process->watermark_ns) {
        thread->switch_ns = switch_ns;
        return true;
    }
    switch ((Instr__Role)site->role) {
    case INSTR__ROLE__ROLE_ENTER:
        return stack_prepare_entry(thread, offset, time_ns);
    case INSTR__ROLE__ROLE_RESYNC:
        return stack_resync(thread, site->function, offset, time_ns);
    case INSTR__ROLE__ROLE_RESYNC_UNTRACED:
        return stack_resync(thread, 0, offset, time_ns);
    case INSTR__ROLE__ROLE_SWITCH:
        stack_switch(thread, offset, time_ns);
        return true;
    case INSTR__ROLE__ROLE_EXIT:
    case INSTR__ROLE__ROLE_UNWIND:
        return stack_prepare_exit(thread, site->function, offset, time_ns);
    case INSTR__ROLE__ROLE_PLAIN:
    case _INSTR__ROLE_IS_INT_SIZE: /* protobuf-c's padding enumerator */
        break;
    }
    return true;
}

static bool update_stack(struct thread_decoder *thread, const struct site *site,
                         int64_t frame_offset, uint64_t time_ns, GError **error)
{
    uint64_t offset = thread->base_offset + frame_offset;
    bool is_ready = prepare_stack(thread, site, offset, time_ns);
    refresh_top_key(thread);
    return is_ready ||
           fail(error,
                "the process has too many open calls, or frame address %#" PRIx64 " is invalid",
                thread->stack_top + offset);
}

/* Appends the short record `unit`, unless it sets thread->switch_ns. */
static bool decode_short_record(struct thread_decoder *thread, uint32_t unit,
                                const struct site_table *table, uint32_t index, GError **error)
{
    const struct site *site = &table->sites[index];
    bool is_entry = site->role == INSTR__ROLE__ROLE_ENTER;
    if (site->word_count || (!is_entry && !role_has_property(site->role, ROLE_ENDS_CALL)))
        return fail(error, "short tag %u stands for a site that is no entry or exit, or has words",
                    get_short_tag(unit));
    states_note_site(thread, site);
    reserve_short_site(thread, get_short_tag(unit)); /* makes the inferred ops untimed */
    if (!update_stack(thread, site, get_short_frame_offset(unit), 0, error))
        return false;
    struct op_identity identity = get_op_identity(table, index);
    identity.timed = false;
    if (!thread->switch_ns)
        append_short_record(thread, unit, &identity);
    return true;
}

static bool check_record_size(uint32_t tag, uint32_t size, ptrdiff_t available, GError **error)
{
    return size <= available ||
           fail(error, "the last record is truncated: tag %u needs %u bytes, and %td are left", tag,
                size, available);
}

static void decode_stack_trace_record(struct thread_decoder *thread, const uint8_t *record,
                                      bool is_repeated)
{
    uint64_t head = load_word(record);
    if (get_record_tag(head) == TAG_CALLER)
        stack_traces_add_caller(thread, get_record_ticks(head),
                                thread->base_offset + get_timed_frame_offset(head));
    else
        stack_traces_finish(thread, load_word(record + 8),
                            thread->clock_ns + get_elapsed_ns(head, thread->context->tick_rate),
                            is_repeated);
}

static bool decode_control(struct thread_decoder *thread, const uint8_t **cursor,
                           const uint8_t *end, bool is_repeated, GError **error)
{
    const uint8_t *record = *cursor;
    uint32_t tag = get_record_tag(load_unit(record));
    if (!tag || tag > TAG_STACK_TRACE)
        return fail(error, "a record has the unknown control tag %u", tag);
    if (!check_record_size(tag, get_control_record_size(tag), end - record, error))
        return false;
    *cursor += get_control_record_size(tag);
    if (tag == TAG_CALLER || tag == TAG_STACK_TRACE)
        decode_stack_trace_record(thread, record, is_repeated);
    else if (tag == TAG_STATES)
        decode_reading(thread, record, is_repeated);
    else if (!is_timed_control_tag(tag))
        decode_untimed_control(thread, tag, load_word(record + 4), is_repeated);
    else if (!is_repeated)
        decode_timed_control(thread, record, thread->context->tick_rate);
    return true;
}

static bool decode_slow(struct thread_decoder *thread, const uint8_t **cursor, const uint8_t *end,
                        uint64_t tick_rate, GError **error)
{
    /* An uncommitted batch or an earlier collector has had this record, or its first events. */
    bool is_repeated = thread->event_at_offset < thread->position.next_event;
    const struct module_map *modules = thread->process->settings.modules;
    const uint8_t *record = *cursor;
    uint32_t unit = load_unit(record);
    bool is_short = unit & RECORD_IS_SHORT;
    uint32_t tag =
        is_short ? find_short_tag_site(thread->process, get_short_tag(unit)) : get_record_tag(unit);
    if (is_short && !tag)
        return fail(error, "a record has short tag %u, which stands for no site",
                    get_short_tag(unit));
    if (!is_short && tag < TAG_FIRST_SITE)
        return decode_control(thread, cursor, end, is_repeated, error);
    const struct loaded_module *module = module_map_find(modules, tag);
    if (!module) {
        thread->is_unreadable = true;
        return tag < modules->numbered_sites ||
               fail(error, "a record has site %u, which no module of the process covers", tag);
    }
    const struct site *site = &module->table->sites[tag - module->first_site];
    if (is_short && is_repeated)
        stack_traces_replay(thread, site, thread->base_offset + get_short_frame_offset(unit));
    if (is_short && !is_repeated &&
        !decode_short_record(thread, unit, module->table, tag - module->first_site, error))
        return false;
    if (is_short) {
        thread->event_at_offset += !thread->switch_ns;
        *cursor += thread->switch_ns ? 0 : RECORD_UNIT_SIZE;
        return true;
    }
    struct record_layout layout;
    bool is_group = !site->is_timed && unit & RECORD_IS_GROUP;
    site_table_get_layout(module->table, tag - module->first_site, is_group, &layout);
    uint32_t size = get_record_size(site->is_timed, layout.recorded_word_count);
    if (!check_record_size(tag, size, end - record, error))
        return false;

    if (is_repeated && site->is_timed)
        stack_traces_replay(thread, site,
                            thread->base_offset + get_timed_frame_offset(load_word(record)));
    if (!is_repeated && site->role != INSTR__ROLE__ROLE_PLAIN &&
        !update_stack(thread, site, get_timed_frame_offset(load_word(record)),
                      thread->clock_ns + get_elapsed_ns(load_word(record), tick_rate), error))
        return false;
    if (thread->switch_ns)
        return true;
    bool is_event = role_has_property(site->role, ROLE_IS_EVENT);
    if (is_event && !is_repeated) {
        states_note_site(thread, site);
        cache_site(thread, tag, module->table, &layout, is_group);
        return true;
    }
    uint64_t first = thread->position.next_event - thread->event_at_offset;
    if (is_event && first < layout.event_count) {
        stack_traces_end_replay(thread);
        expand_group(thread, module->table, &layout, record + 4, first);
    }
    thread->event_at_offset += is_event ? layout.event_count : 0;
    *cursor += size;
    return true;
}

bool decode_records(struct thread_decoder *thread, const uint8_t *records, size_t size,
                    GError **error)
{
    uint64_t tick_rate = thread->context->tick_rate;
    const uint8_t *cursor = records + thread->position.offset, *end = records + size;
    while (cursor < end && !thread->is_unreadable) {
        uint32_t sample_offset = samples_apply(thread, cursor - records);
        const uint8_t *stop = sample_offset < size ? records + sample_offset : end;
        if (!decode_slow(thread, &cursor, end, tick_rate, error))
            return false;
        if (thread->switch_ns)
            break;
        if (thread->event_at_offset < thread->position.next_event)
            continue;
        if (G_UNLIKELY(thread->stack_traces.replayed_frames))
            stack_traces_end_replay(thread);
        if (thread->builder && cursor < stop)
            cursor = decode_fast(thread, cursor, stop, end, tick_rate);
    }
    thread->position.offset = cursor - records;
    return true;
}
