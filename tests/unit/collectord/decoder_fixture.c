#include "tests/unit/collectord/decoder_fixture.h"

#include "proto/records.h"
#include "schema/format/chunk_iterator.h"

#include <inttypes.h>

#define STACK_TOP (UINT64_C(1) << 40)
enum { FUNCTION_COUNT = 6, ROLE_COUNT = 4, FRAME_BYTES = 64, FRAMES_PER_STACK = 100 };

static const char role_symbols[ROLE_COUNT + 1] = "><!~";

/* Site ROLE_COUNT * F + R is of function 'a' + F and has role_symbols[R]. */
static struct module *create_module(void)
{
    static const Instr__Role roles[ROLE_COUNT] = {INSTR__ROLE__ROLE_ENTER, INSTR__ROLE__ROLE_EXIT,
                                                  INSTR__ROLE__ROLE_RESYNC,
                                                  INSTR__ROLE__ROLE_SWITCH};
    static char *const names[FUNCTION_COUNT] = {"a", "b", "c", "d", "e", "f"};
    Instr__Layout layouts[ROLE_COUNT], *layout_list[ROLE_COUNT];
    Instr__Function functions[FUNCTION_COUNT], *function_list[FUNCTION_COUNT];
    Instr__Site sites[FUNCTION_COUNT * ROLE_COUNT], *site_list[FUNCTION_COUNT * ROLE_COUNT];
    for (size_t i = 0; i < G_N_ELEMENTS(sites); i++) {
        size_t role = i % ROLE_COUNT, function = i / ROLE_COUNT;
        instr__layout__init(layout_list[role] = &layouts[role]);
        layouts[role].role = roles[role];
        layouts[role].timed = true;
        instr__function__init(function_list[function] = &functions[function]);
        functions[function].name = names[function];
        functions[function].is_library = function == FUNCTION_COUNT - 1;
        instr__site__init(site_list[i] = &sites[i]);
        sites[i].function = function;
        sites[i].layout = role;
    }
    Instr__SiteTable table = INSTR__SITE_TABLE__INIT;
    table.n_files = 1;
    table.files = (char *[]){"test.c"};
    table.n_functions = FUNCTION_COUNT;
    table.functions = function_list;
    table.n_layouts = ROLE_COUNT;
    table.layouts = layout_list;
    table.n_sites = G_N_ELEMENTS(sites);
    table.sites = site_list;
    g_autofree uint8_t *packed = g_malloc(instr__site_table__get_packed_size(&table));
    return module_parse(packed, instr__site_table__pack(&table, packed), NULL);
}

static void start_process(struct fixture *fixture, uint64_t fork_token, uint64_t stored_events)
{
    fixture->process = process_decoder_new(
        fixture->context,
        (struct process_decoder_settings){.modules = &fixture->modules,
                                          .disabled_functions = fixture->disabled_functions,
                                          .fork_token = fork_token});
    for (uint32_t i = 0; i < THREAD_COUNT; i++)
        fixture->threads[i] = (struct fixture_thread){
            .decoder = thread_decoder_new(
                fixture->process, (struct thread_decoder_settings){.serial = i + 1,
                                                                   .stack_top = STACK_TOP,
                                                                   .next_event = stored_events}),
            .now_ns = 1,
            .records = g_byte_array_new(),
            .results = g_string_new(NULL)};
}

static void end_process(struct fixture *fixture)
{
    process_decoder_release(fixture->process, UINT64_MAX);
    take_results(fixture, 0);
    for (int i = 0; i < THREAD_COUNT; i++)
        if (fixture->threads[i].decoder)
            thread_decoder_finish(g_steal_pointer(&fixture->threads[i].decoder), OP_TRUNCATED, 0,
                                  1);
    take_results(fixture, 0);
    for (int i = 0; i < THREAD_COUNT; i++) {
        g_byte_array_unref(fixture->threads[i].records);
        g_string_free(fixture->threads[i].results, TRUE);
    }
    process_decoder_free(fixture->process);
}

void restart_process(struct fixture *fixture, uint64_t fork_token)
{
    end_process(fixture);
    start_process(fixture, fork_token, 0);
}

void restart_collector(struct fixture *fixture, uint64_t stored_events)
{
    end_process(fixture);
    start_process(fixture, 0, stored_events);
}

int set_up_fixture(void **state)
{
    struct fixture *fixture = *state = g_new(struct fixture, 1);
    *fixture = (struct fixture){.context = decode_context_new(),
                                .module = create_module(),
                                .modules = module_map_new(),
                                .disabled_functions = g_hash_table_new(NULL, NULL)};
    decode_context_set_tick_rate(fixture->context, UINT64_C(1) << 32);
    start_process(fixture, 0, 0);
    struct loaded_module module = {TAG_FIRST_SITE, site_table_new(fixture->module, NULL)};
    return !module_map_add(&fixture->modules, module, NULL);
}

int tear_down_fixture(void **state)
{
    g_autofree struct fixture *fixture = *state;
    end_process(fixture);
    site_table_free((struct site_table *)module_map_get(&fixture->modules, 0)->table);
    module_map_clear(&fixture->modules);
    module_free(fixture->module);
    g_hash_table_unref(fixture->disabled_functions);
    decode_context_free(fixture->context);
    return 0;
}

uint64_t get_function_key(const struct fixture *fixture, char name)
{
    return fixture->module->function_keys[name - 'a'];
}

static void append_control_record(GByteArray *records, uint32_t tag, uint64_t word)
{
    uint32_t head = encode_untimed_head(tag, 0);
    g_byte_array_append(records, (uint8_t *)&head, sizeof head);
    g_byte_array_append(records, (uint8_t *)&word, sizeof word);
}

/* Returns the number of events in the record. */
static uint32_t append_timed(struct fixture_thread *thread, const char *token)
{
    bool is_caller = token[0] == '^';
    uint64_t role = strchr(role_symbols, is_caller ? '>' : token[0]) - role_symbols;
    uint64_t frame = g_ascii_strtoull(token + 2, NULL, 10);
    uint32_t site = TAG_FIRST_SITE + (token[1] - 'a') * ROLE_COUNT + role;
    uint64_t head =
        is_caller ? encode_timed_head(TAG_CALLER, site, 0) : encode_timed_head(site, 0, 0);
    append_control_record(thread->records, TAG_REBASE, thread->now_ns++);
    append_control_record(thread->records, TAG_STACK,
                          STACK_TOP - frame * FRAME_BYTES - (frame / FRAMES_PER_STACK << 24));
    g_byte_array_append(thread->records, (uint8_t *)&head, sizeof head);
    return token[0] == '>' || token[0] == '<';
}

static void append_reading(struct fixture_thread *thread, char *text)
{
    struct state_reading reading = {.time_ns = thread->now_ns};
    reading.cpu_ns = g_ascii_strtoull(text + 1, &text, 10);
    reading.voluntary_switches = g_ascii_strtoull(text + 1, &text, 10);
    reading.run_delay_ns = g_ascii_strtoull(text + 1, &text, 10);
    reading.page_faults = g_ascii_strtoull(text + 1, &text, 10);
    uint32_t head = encode_untimed_head(TAG_STATES, 0);
    g_byte_array_append(thread->records, (uint8_t *)&head, sizeof head);
    g_byte_array_append(thread->records, (uint8_t *)&reading, sizeof reading);
}

/* `token` ends with a colon and a number, which is added to `word`. */
static void append_timed_control(struct fixture_thread *thread, enum control_tag tag, uint64_t word,
                                 const char *token)
{
    const uint64_t record[] = {encode_timed_head(tag, 0, 0),
                               word + g_ascii_strtoull(strchr(token, ':') + 1, NULL, 10)};
    append_control_record(thread->records, TAG_REBASE, thread->now_ns);
    g_byte_array_append(thread->records, (const uint8_t *)record, sizeof record);
}

struct batch encode_batch(struct fixture *fixture, int thread_index, const char *text)
{
    struct fixture_thread *thread = &fixture->threads[thread_index];
    struct batch batch = {.sequence = ++thread->sequence, .first_event = thread->event_count};
    g_byte_array_set_size(thread->records, 0);
    append_control_record(thread->records, TAG_REBASE, thread->now_ns);
    g_auto(GStrv) tokens = g_strsplit(text, " ", 0);
    for (char **token = tokens; *token; token++) {
        if (**token == '@')
            thread->now_ns = g_ascii_strtoull(*token + 1, NULL, 10);
        else if (**token == '=')
            append_reading(thread, *token);
        else if (g_str_has_prefix(*token, "tracer:"))
            append_timed_control(thread, TAG_TRACER, 0, *token);
        else if (g_str_has_prefix(*token, "optional:"))
            append_timed_control(thread, TAG_STACK_TRACE, 0, *token);
        else if (g_str_has_prefix(*token, "required:"))
            append_timed_control(thread, TAG_STACK_TRACE, STACK_TRACE_IS_REQUIRED, *token);
        else if (g_str_equal(*token, "pause"))
            append_control_record(thread->records, TAG_PAUSE, thread->now_ns);
        else if (g_str_equal(*token, "fork"))
            append_control_record(thread->records, TAG_FORK, FORK_TOKEN);
        else
            batch.event_count += append_timed(thread, *token);
    }
    thread->event_count += batch.event_count;
    batch.records = thread->records->data;
    batch.size = thread->records->len;
    return batch;
}

void submit_batch(struct fixture *fixture, int thread_index, struct batch batch)
{
    thread_decoder_submit(fixture->threads[thread_index].decoder,
                          &(struct thread_input){.batch = batch});
}

void submit_text(struct fixture *fixture, int thread_index, const char *text)
{
    submit_batch(fixture, thread_index, encode_batch(fixture, thread_index, text));
}

static void format_states(const struct chunk_iterator *iterator, const struct step *step,
                          GString *text)
{
    if (step->states && !thread_states_are_zero(&step->states->self))
        g_string_append_printf(text, "%s[%" PRIu64 ",%" PRIu64 ",%" PRIu64 "]",
                               step->states->self.estimated_ns ? "~" : "",
                               step->states->self.blocked_ns, step->states->self.runnable_ns,
                               step->states->self.page_faults);
    if (step->kind != OP_RETURN || !step->frame->start_ns)
        return;
    struct thread_states states = chunk_iterator_get_call_states(iterator, step);
    if (states.blocked_ns || states.runnable_ns || states.tracer_ns)
        g_string_append_printf(text, "{%" PRIu64 ",%" PRIu64 ",%" PRIu64 "}", states.blocked_ns,
                               states.runnable_ns, states.tracer_ns);
}

static void format_chunk(const struct fixture *fixture, const struct chunk *chunk, GString *text)
{
    static const char *const names[OP_TRACER + 1] = {
        [OP_CALL] = "call",           [OP_RESUME] = "resume",   [OP_INFERRED_ENTRY] = "inferred",
        [OP_RETURN] = "return",       [OP_UNWOUND] = "unwound", [OP_SUSPEND] = "suspend",
        [OP_TRUNCATED] = "truncated", [OP_END] = "ended"};
    struct chunk_iterator iterator = chunk_iterator_begin(chunk, WINDOW_ALL, true);
    for (struct step step; chunk_iterator_next(&iterator, &step);) {
        if (!names[step.kind])
            continue;
        char name = 'a';
        while (get_function_key(fixture, name) !=
               g_array_index(chunk->functions, uint64_t, step.function))
            name++;
        g_string_append_printf(text, " %s:%c", names[step.kind], name);
        if (step.kind == OP_RESUME)
            g_string_append_printf(text, "@%" G_GUINT64_FORMAT, step.frame->start_ns);
        if (fixture->shows_states)
            format_states(&iterator, &step, text);
    }
    assert_true(chunk_iterator_end(&iterator));
}

static void format_result(struct fixture *fixture, const struct decode_result *result)
{
    struct fixture_thread *thread = &fixture->threads[result->serial - 1];
    if (result->kind == DECODE_CHUNK) {
        format_chunk(fixture, result->chunk, thread->results);
        chunk_free(result->chunk);
    } else if (result->kind == DECODE_GAP && result->reason == GAP_PAUSED) {
        g_string_append(thread->results, " paused");
    } else if (result->kind == DECODE_GAP) {
        g_string_append_printf(thread->results, " lost:%" G_GUINT64_FORMAT, result->event_count);
    } else if (result->kind == DECODE_THREAD_END) {
        g_string_append(thread->results, " end");
        thread->decoder = NULL;
    } else if (result->kind == DECODE_ERROR) {
        g_string_append_printf(thread->results, " error:%s", result->error->message);
        g_error_free(result->error);
    }
}

static void format_results(struct fixture *fixture)
{
    for (struct decode_result result; process_decoder_next_result(fixture->process, &result);)
        format_result(fixture, &result);
}

const char *take_results(struct fixture *fixture, int thread_index)
{
    static char text[1024];
    struct fixture_thread *thread = &fixture->threads[thread_index];
    format_results(fixture);
    if (thread->decoder)
        thread_decoder_flush(thread->decoder);
    format_results(fixture);
    g_strlcpy(text, thread->results->str + !!thread->results->len, sizeof text);
    g_string_truncate(thread->results, 0);
    return text;
}
