/* The decoder alone, with several threads. The input is a list of steps, each an opcode byte and a
 * slice. Checks that every chunk can be read back, that every thread ends once, and, unless a step
 * sent raw bytes, that no error occurs and decoded + lost = executed. */
#include "collectord/decode/decoder.h"
#include "proto/mapping.h"
#include "proto/records.h"
#include "schema/format/summary.h"
#include "tests/fuzz/collectord/record_generator.h"

enum { THREAD_COUNT = 3 };

struct thread {
    struct thread_decoder *decoder; /* null after its DECODE_THREAD_END */
    bool is_exiting;
    uint64_t sequence, executed_events, accounted_events;
};

struct process {
    struct process_decoder *decoder;
    GHashTable *disabled_functions;
    struct thread threads[THREAD_COUNT];
    uint64_t now_ns;
    bool has_raw_input;
};

static void submit_buffer(struct thread *thread, struct input records, uint32_t event_count)
{
    struct batch batch = {.sequence = ++thread->sequence,
                          .first_event = thread->executed_events,
                          .event_count = event_count,
                          .records = records.data,
                          .size = records.size};
    thread->executed_events += event_count;
    thread_decoder_submit(thread->decoder, &(struct thread_input){.batch = batch});
}

static void submit_generated_records(struct process *process, struct thread *thread,
                                     struct input input)
{
    static uint8_t records[BUFFER_SIZE];
    uint64_t extent = generate_records(records, process->now_ns, true, input);
    submit_buffer(thread, (struct input){records, get_cursor_offset(extent)},
                  get_extent_events(extent));
}

static void submit_raw_records(struct process *process, struct thread *thread, struct input input)
{
    process->has_raw_input = true;
    uint8_t event_count = read_byte(&input);
    /* A copy, so that AddressSanitizer detects a read past the end. */
    g_autofree uint8_t *records = g_memdup2(input.data, input.size);
    if (records)
        submit_buffer(thread, (struct input){records, input.size & ~3}, event_count);
}

static void drop_events(struct process *, struct thread *thread, struct input input)
{
    thread->executed_events += read_byte(&input);
}

static void report_thread_state(struct process *process, struct thread *thread, struct input input)
{
    thread->is_exiting = read_byte(&input) & 1;
    thread_decoder_submit(thread->decoder,
                          &(struct thread_input){.time_ns = process->now_ns,
                                                 .executed_events = thread->executed_events,
                                                 .is_last = thread->is_exiting});
}

static void release_queued_input(struct process *process, struct thread *, struct input)
{
    process_decoder_release(process->decoder, process->now_ns);
}

static void flush_chunk(struct process *, struct thread *thread, struct input)
{
    thread_decoder_flush(thread->decoder);
}

static void disable_function(struct process *process, struct thread *thread, struct input input)
{
    size_t index = read_byte(&input) % get_module()->table->n_functions;
    g_hash_table_add(process->disabled_functions, (void *)get_module()->function_keys[index]);
    thread_decoder_pop_disabled(thread->decoder, process->now_ns);
}

/* The sample is in the thread's next buffer. */
static void add_sample(struct process *process, struct thread *thread, struct input input)
{
    thread_decoder_add_sample(
        thread->decoder,
        (struct buffer_sample){thread->sequence + 1, process->now_ns, read_byte(&input)});
}

static void (*const steps[])(struct process *, struct thread *, struct input) = {
    submit_generated_records, add_sample,           submit_raw_records, drop_events,
    report_thread_state,      release_queued_input, flush_chunk,        disable_function};

static void check_chunk(const struct chunk *chunk)
{
    g_autoptr(GBytes) blob = chunk_encode(chunk);
    g_autoptr(GError) error = NULL;
    g_autoptr(Chunk) copy =
        chunk_decode(g_bytes_get_data(blob, NULL), g_bytes_get_size(blob), &error);
    g_assert_no_error(error);
    g_autoptr(Summary) summary = summary_new();
    g_assert_true(summary_add_chunk(summary, copy, WINDOW_ALL, 1));
}

static void check_results(struct process *process)
{
    for (struct decode_result result; process_decoder_next_result(process->decoder, &result);) {
        if (result.kind == DECODE_ERROR) {
            if (!process->has_raw_input)
                g_error("well-formed records were rejected: %s", result.error->message);
            g_error_free(result.error);
            continue;
        }
        struct thread *thread = &process->threads[result.serial - 1];
        if (result.kind == DECODE_EVENTS || result.kind == DECODE_GAP) {
            thread->accounted_events += result.event_count;
        } else if (result.kind == DECODE_CHUNK) {
            check_chunk(result.chunk);
            chunk_free(result.chunk);
        } else if (result.kind == DECODE_THREAD_END) {
            g_assert_nonnull(g_steal_pointer(&thread->decoder));
        }
    }
}

static void run_steps(struct process *process, struct input input)
{
    while (input.size) {
        uint8_t opcode = read_byte(&input);
        struct input operand = read_slice(&input);
        struct thread *thread = &process->threads[opcode / G_N_ELEMENTS(steps) % THREAD_COUNT];
        process->now_ns += 1000 * opcode;
        if (!thread->is_exiting)
            steps[opcode % G_N_ELEMENTS(steps)](process, thread, operand);
        check_results(process);
    }
}

static void end_threads(struct process *process)
{
    struct thread *threads = process->threads;
    for (size_t i = 0; i < THREAD_COUNT; i++)
        if (!threads[i].is_exiting)
            report_thread_state(process, &threads[i], (struct input){});
    process_decoder_release(process->decoder, UINT64_MAX);
    check_results(process);
    for (size_t i = 0; i < THREAD_COUNT; i++) {
        if (threads[i].decoder)
            thread_decoder_finish(threads[i].decoder, OP_TRUNCATED, 0, process->now_ns);
        check_results(process);
        g_assert_null(threads[i].decoder);
        if (!process->has_raw_input)
            g_assert_cmpuint(threads[i].accounted_events, ==, threads[i].executed_events);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = {data, size};
    struct decode_context *context = decode_context_new();
    decode_context_set_tick_rate(context, UINT64_C(1) << 32);
    struct site_table *table = site_table_new(get_module(), NULL);
    struct module_map modules = module_map_new();
    g_assert_true(module_map_add(&modules, (struct loaded_module){TAG_FIRST_SITE, table}, NULL));
    g_autoptr(GHashTable) disabled_functions = g_hash_table_new(NULL, NULL);

    struct process process = {.disabled_functions = disabled_functions, .now_ns = 1};
    process.decoder = process_decoder_new(
        context, (struct process_decoder_settings){.modules = &modules,
                                                   .disabled_functions = disabled_functions});
    process_decoder_set_multithreaded(process.decoder, read_byte(&input) & 1);
    for (uint32_t i = 0; i < table->site_count; i++)
        process_decoder_add_short_tag(process.decoder, i, TAG_FIRST_SITE + i);
    for (uint32_t i = 0; i < THREAD_COUNT; i++)
        process.threads[i].decoder = thread_decoder_new(
            process.decoder,
            (struct thread_decoder_settings){.serial = i + 1, .stack_top = STACK_TOP});
    run_steps(&process, input);
    end_threads(&process);

    process_decoder_free(process.decoder);
    module_map_clear(&modules);
    site_table_free(table);
    decode_context_free(context);
    return 0;
}
