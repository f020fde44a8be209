/* Writes the store that a script on stdin describes: a line per command of the table below, with
 * tabs between words. Runs, processes and modules are named by small numbers. tests/e2e/stores.py
 * writes such scripts. */
#include "schema/format/chunk_builder.h"
#include "schema/format/chunk_states.h"
#include "schema/format/module.h"
#include "schema/store/retention.h"
#include "schema/store/writer.h"

#include "proto/abi.h"

#include <stdio.h>

struct script {
    struct store *store;
    struct writer *writer;
    GPtrArray *modules;
    struct chunk_builder *builder;
    GError *error;
};

static uint64_t parse_number(const char *word)
{
    return g_ascii_strtoull(word, NULL, 10);
}

static struct uuid parse_uuid(const char *word)
{
    struct uuid id = {};
    g_strlcpy((char *)id.bytes, word, sizeof id.bytes);
    return id;
}

static struct thread_key parse_thread_key(char **words)
{
    return (struct thread_key){parse_uuid(words[0]), parse_number(words[1])};
}

/* RUN START EXIT_STATUS LABEL COMMAND */
static void add_run(struct script *script, char **words)
{
    write_run(script->writer,
              &(struct run_entry){parse_uuid(words[0]), words[4], *words[3] ? words[3] : NULL,
                                  "host", parse_number(words[1]), (int)parse_number(words[2]), 0});
}

/* RUN BASE64_TABLE */
static void add_module(struct script *script, char **words)
{
    size_t size;
    uint8_t *data = g_base64_decode(words[1], &size);
    g_autoptr(GBytes) table = g_bytes_new_take(data, size);
    struct module *module = module_parse(data, size, &script->error);
    if (!module)
        return;
    g_ptr_array_add(script->modules, module);
    write_module(script->writer, &(struct module_entry){parse_uuid(words[0]), module->hash, table});
}

/* RUN PROCESS PID START END STATE COMMAND */
static void add_process(struct script *script, char **words)
{
    write_process(script->writer,
                  &(struct process_entry){parse_uuid(words[0]), parse_uuid(words[1]),
                                          parse_uuid(words[1]), words[6],
                                          (int64_t)parse_number(words[2]), parse_number(words[3]),
                                          parse_number(words[4]), parse_number(words[5]), 1, 1});
}

/* PROCESS SERIAL TID START END NAME */
static void add_thread(struct script *script, char **words)
{
    struct thread_entry thread = {parse_thread_key(words), (int64_t)parse_number(words[2]),
                                  .started_ns = parse_number(words[3]),
                                  .ended_ns = parse_number(words[4])};
    g_strlcpy(thread.name, words[5], sizeof thread.name);
    write_thread(script->writer, &thread);
}

/* START HAS_STATES */
static void begin_chunk(struct script *script, char **words)
{
    script->builder = chunk_builder_new(parse_number(words[0]));
    script->builder->chunk->has_states = parse_number(words[1]);
}

static struct thread_states parse_states(char **words)
{
    uint64_t numbers[THREAD_STATE_WORDS];
    size_t count = 0;
    for (; count < THREAD_STATE_WORDS && words[count]; count++)
        numbers[count] = parse_number(words[count]);
    return thread_states_decode(numbers, count);
}

/* START END STATE... */
static void add_state_interval(struct script *script, char **words)
{
    struct thread_states states = parse_states(words + 2);
    chunk_add_state_interval(script->builder->chunk,
                             (struct window){parse_number(words[0]), parse_number(words[1])},
                             &states);
}

/* MODULE FUNCTION START [STATE...] */
static void add_open_call(struct script *script, char **words)
{
    const struct module *module = script->modules->pdata[parse_number(words[0])];
    chunk_builder_add_open_call(script->builder, module->function_keys[parse_number(words[1])],
                                parse_number(words[2]));
    struct thread_states states = parse_states(words + 3);
    if (words[3])
        g_array_append_val(script->builder->chunk->stack_states, states);
}

/* KIND TIME MODULE SITE_OR_FUNCTION WORD... */
static void append_op(struct script *script, char **words, bool is_timed)
{
    struct op_identity op = {.kind = parse_number(words[0]), .timed = is_timed};
    const struct module *module = script->modules->pdata[parse_number(words[2])];
    if (op_is_event(op.kind)) {
        const Instr__Site *site = module->table->sites[op.site = parse_number(words[3])];
        op.module = module->hash;
        op.access_size = UINT64_MAX;
        op.function = module->function_keys[site->function];
        op.timed &= module->table->layouts[site->layout]->timed;
    } else if (op_is_push(op.kind)) {
        op.function = module->function_keys[parse_number(words[3])];
    }
    uint64_t values[INSTR_MAX_WORDS];
    for (; words[4 + op.words]; op.words++)
        values[op.words] = parse_number(words[4 + op.words]);
    chunk_builder_append(script->builder, &op, parse_number(words[1]), values);
}

static void add_op(struct script *script, char **words)
{
    append_op(script, words, true);
}

static void add_untimed_op(struct script *script, char **words)
{
    append_op(script, words, false);
}

/* TIME */
static void add_sample(struct script *script, char **words)
{
    chunk_builder_add_sample(script->builder, parse_number(words[0]));
}

/* MODULE SITE COUNT: calls that were only counted at an entry site. */
static void add_counted_calls(struct script *script, char **words)
{
    const struct module *module = script->modules->pdata[parse_number(words[0])];
    uint32_t site = parse_number(words[1]);
    uint64_t function = module->function_keys[module->table->sites[site]->function];
    chunk_builder_add_count(script->builder, (struct chunk_count){module->hash, function,
                                                                  parse_number(words[2]), site});
}

/* PROCESS SERIAL SEQUENCE STORED [RECORD_COST_PS]. STORED is 0, 1, or 2 if it may be dropped. */
static void end_chunk(struct script *script, char **words)
{
    g_autoptr(Chunk) chunk = chunk_builder_finish(script->builder);
    if (words[4])
        chunk->costs.untimed_ps = chunk->costs.timed_ps = parse_number(words[4]);
    struct chunk_entry entry = {parse_thread_key(words), .sequence = parse_number(words[2])};
    chunk_entry_fill(&entry, chunk);
    struct chunk_entry written = entry;
    written.may_be_dropped = parse_number(words[3]) == 2;
    if (!parse_number(words[3]))
        written.data = written.filter = NULL;
    write_chunk(script->writer, &written);
    chunk_entry_clear(&entry);
}

/* PROCESS SERIAL START END EVENTS REASON */
static void add_gap(struct script *script, char **words)
{
    write_gap(script->writer, &(struct gap_entry){parse_thread_key(words), parse_number(words[2]),
                                                  parse_number(words[3]), parse_number(words[4]),
                                                  parse_number(words[5])});
}

/* [NOW MAX_AGE]: with these, it also enforces retention. */
static void commit_transaction(struct script *script, char **words)
{
    if (writer_commit(script->writer, &script->error) && words[0] &&
        enforce_retention(script->store, (struct retention){.max_age_ns = parse_number(words[1])},
                          parse_number(words[0]), &script->error))
        compact_summaries(script->store, parse_number(words[0]), &script->error);
    script->writer = writer_begin(script->store);
}

static const struct {
    const char *name;
    void (*run)(struct script *script, char **words);
} commands[] = {
    {"op", add_op},
    {"carry", add_open_call},
    {"begin", begin_chunk},
    {"end", end_chunk},
    {"gap", add_gap},
    {"commit", commit_transaction},
    {"run", add_run},
    {"module", add_module},
    {"thread", add_thread},
    {"process", add_process},
    {"untimed", add_untimed_op},
    {"sample", add_sample},
    {"count", add_counted_calls},
    {"states", add_state_interval},
};

int main(int argc, char **argv)
{
    g_autoptr(GPtrArray) modules = g_ptr_array_new_with_free_func((GDestroyNotify)module_free);
    struct script script = {.modules = modules};
    g_autoptr(Store) store = store_open(argv[argc - 1], STORE_CREATE, &script.error);
    if (store) {
        script.store = store;
        script.writer = writer_begin(store);
        g_autofree char *line = NULL;
        for (size_t size; !script.error && getline(&line, &size, stdin) > 0;) {
            line[strcspn(line, "\n")] = '\0';
            g_auto(GStrv) words = g_strsplit(line, "\t", 0);
            for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
                if (!g_strcmp0(words[0], commands[i].name))
                    commands[i].run(&script, words + 1);
        }
        writer_commit(script.writer, script.error ? NULL : &script.error);
    }
    g_autoptr(GError) error = script.error;
    if (error)
        print_error("%s", error->message);
    return !!error;
}
