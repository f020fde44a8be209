/* The first replay finds the lines that several threads write often, with one shadow word per line.
 * The second records the writers of only those lines. */
#include "schema/analysis/memory/sharing.h"

#include "schema/analysis/memory/shadow.h"

/* In the first replay, a shadow word holds, from high to low bits: the write count,
 * SEVERAL_THREADS, and the low bits of the first writer's thread id. In the second, a candidate's
 * word is IS_LISTED plus its index in `sharing->lines`. */
enum {
    THREAD_BITS = 14,
    THREAD_MASK = (1 << THREAD_BITS) - 1,
    SEVERAL_THREADS = 1 << THREAD_BITS,
    WRITES_SHIFT = THREAD_BITS + 1,
    MAX_WRITES = (1 << 16) - 1,
    RARE_WRITER_RATIO = 16, /* see is_rare_writer */
};
#define IS_LISTED (UINT32_C(1) << 31)

struct line_thread {
    byte_set bytes;
    struct thread *thread;
    uint64_t writes, first_ns, last_ns;
    bool contends;
};

struct search {
    struct sharing *sharing;
    struct shadow *shadow;
    unsigned shift;
    uint32_t min_writes;
    bool has_candidates;
};

static bool is_candidate(const struct search *search, uint32_t word)
{
    return word & SEVERAL_THREADS &&
           word >> WRITES_SHIFT >= MIN(2 * (uint64_t)search->min_writes, MAX_WRITES);
}

static void count_write(struct search *search, struct replay *replay, const struct access *,
                        uint64_t line)
{
    uint32_t *word = shadow_get_word(search->shadow, replay->thread->process, line);
    uint32_t thread = replay->thread->id & THREAD_MASK;
    if (!*word)
        *word = thread;
    if ((*word & THREAD_MASK) != thread)
        *word |= SEVERAL_THREADS;
    if (*word >> WRITES_SHIFT < MAX_WRITES)
        *word += 1 << WRITES_SHIFT;
    search->has_candidates |= is_candidate(search, *word);
}

static struct line_thread *get_line_thread(struct shared_line *line, struct thread *thread)
{
    for (size_t i = line->threads->len; i-- > 0;)
        if (g_array_index(line->threads, struct line_thread, i).thread == thread)
            return &g_array_index(line->threads, struct line_thread, i);
    g_array_append_val(line->threads, ((struct line_thread){.thread = thread}));
    return &g_array_index(line->threads, struct line_thread, line->threads->len - 1);
}

static struct writer *get_line_writer(struct shared_line *line, struct thread *thread,
                                      const struct memory_site *memory_site,
                                      const struct object *object)
{
    for (size_t i = line->writers->len; i-- > 0;) {
        struct writer *writer = &g_array_index(line->writers, struct writer, i);
        if (writer->memory_site == memory_site && writer->thread == thread &&
            writer->object.origin == object->origin)
            return writer;
    }
    g_array_append_val(
        line->writers,
        ((struct writer){.thread = thread, .memory_site = memory_site, .object = *object}));
    return &g_array_index(line->writers, struct writer, line->writers->len - 1);
}

static void free_line(void *data)
{
    struct shared_line *line = data;
    if (!line)
        return;
    g_array_unref(line->writers);
    g_array_unref(line->threads);
    g_free(line);
}

static void describe_write(struct search *search, struct replay *replay,
                           const struct access *access, uint64_t number)
{
    GPtrArray *lines = search->sharing->lines;
    uint32_t *word = shadow_get_word(search->shadow, replay->thread->process, number);
    if (!(*word & IS_LISTED)) {
        if (!is_candidate(search, *word))
            return;
        *word = IS_LISTED | lines->len;
        struct shared_line line = {.address = number << search->shift,
                                   .writers = g_array_new(FALSE, FALSE, sizeof(struct writer)),
                                   .threads =
                                       g_array_new(FALSE, FALSE, sizeof(struct line_thread))};
        g_ptr_array_add(lines, g_memdup2(&line, sizeof line));
    }
    struct shared_line *line = lines->pdata[*word & ~IS_LISTED];
    uint64_t start = MAX(access->address, line->address) - line->address;
    uint64_t end = MIN(access->address + access->size - line->address, 1U << search->shift);
    struct writer *writer = get_line_writer(line, replay->thread, access->memory_site,
                                            replay_find_object(replay, access));
    writer->bytes |= ~(byte_set)0 >> (MAX_LINE_SIZE - (end - start)) << start;
    writer->writes++;
    struct line_thread *thread = get_line_thread(line, replay->thread);
    thread->last_ns = access->time_ns;
    if (!thread->writes++)
        thread->first_ns = thread->last_ns;
}

static inline void for_each_write(struct search *search, struct replay *replay,
                                  void (*visit)(struct search *, struct replay *,
                                                const struct access *, uint64_t line))
{
    EACH_ACCESS (replay) {
        if (!(access->mode & WRITES) || !replay_is_selected(replay, access))
            continue;
        for (uint64_t line = access->address >> search->shift,
                      last = access_get_last_line(access, search->shift);
             line <= last; line++)
            visit(search, replay, access, line);
    }
}

static bool has_write_during_thread(const struct line_thread *writer, const struct thread *other)
{
    return writer->last_ns >= other->started_ns &&
           (!other->ended_ns || writer->first_ns <= other->ended_ns);
}

static void classify_thread_pair(struct shared_line *line, struct line_thread *a,
                                 struct line_thread *b)
{
    if (!has_write_during_thread(a, b->thread) || !has_write_during_thread(b, a->thread))
        return;
    a->contends = b->contends = true;
    if (a->bytes & b->bytes)
        line->kinds |= TRUE_SHARING;
    if (a->bytes & ~b->bytes && b->bytes & ~a->bytes)
        line->kinds |= FALSE_SHARING;
}

/* Whether `writer` wrote far less than its thread's average writer, as initialization code does. */
static bool is_rare_writer(const struct writer *writer, const struct line_thread *thread,
                           const struct shared_line *line)
{
    return writer->writes * RARE_WRITER_RATIO * line->writers->len <
           thread->writes * line->threads->len;
}

static bool is_same_source(const struct writer *a, const struct writer *b)
{
    if (a->thread != b->thread || a->object.origin != b->object.origin)
        return false;
    struct source_location first = a->memory_site->location, second = b->memory_site->location;
    return first.function == second.function && first.line == second.line;
}

/* Unrolling and inlining make many sites of one source line. */
static void merge_sites(GArray *list)
{
    struct writer *writers = (struct writer *)list->data;
    size_t kept_count = 0;
    for (size_t i = 0; i < list->len; i++) {
        size_t match = 0;
        while (match < kept_count && !is_same_source(&writers[match], &writers[i]))
            match++;
        if (match == kept_count) {
            writers[kept_count++] = writers[i];
        } else {
            writers[match].bytes |= writers[i].bytes;
            writers[match].writes += writers[i].writes;
        }
    }
    g_array_set_size(list, kept_count);
}

static void classify_line(struct shared_line *line, uint32_t min_writes)
{
    merge_sites(line->writers);
    g_autoptr(GArray) all = line->writers;
    struct writer *writers = (struct writer *)all->data;
    for (size_t i = 0; i < all->len; i++) {
        struct line_thread *thread = get_line_thread(line, writers[i].thread);
        if (is_rare_writer(&writers[i], thread, line))
            writers[i].writes = 0;
        else
            thread->bytes |= writers[i].bytes;
    }
    struct line_thread *threads = (struct line_thread *)line->threads->data;
    uint64_t max_writes = 0;
    for (size_t i = 0; i < line->threads->len; i++) {
        for (size_t k = i + 1; threads[i].writes >= min_writes && k < line->threads->len; k++)
            if (threads[k].writes >= min_writes)
                classify_thread_pair(line, &threads[i], &threads[k]);
        if (threads[i].contends) {
            line->contended_writes += threads[i].writes;
            max_writes = MAX(max_writes, threads[i].writes);
        }
    }
    line->contended_writes -= max_writes;
    line->writers = g_array_new(FALSE, FALSE, sizeof(struct writer));
    for (size_t i = 0; i < all->len; i++)
        if (writers[i].writes && get_line_thread(line, writers[i].thread)->contends)
            g_array_append_val(line->writers, writers[i]);
}

static bool has_sibling_threads(const struct selection *selection)
{
    g_autoptr(GHashTable) processes = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < selection->threads->len; i++)
        if (!g_hash_table_add(processes, ((struct thread *)selection->threads->pdata[i])->process))
            return true;
    return false;
}

struct sharing *sharing_read(const struct selection *selection, struct catalog *catalog,
                             unsigned line_shift, uint32_t min_writes)
{
    struct sharing *sharing = g_new0(struct sharing, 1);
    sharing->lines = g_ptr_array_new_with_free_func(free_line);
    if (!has_sibling_threads(selection))
        return sharing;
    g_autoptr(Shadow) shadow = shadow_new();
    struct search search = {sharing, shadow, line_shift, min_writes, false};
    g_autoptr(Replay) first = replay_accesses(selection, catalog, WITHOUT_OBJECTS);
    for_each_write(&search, first, count_write);
    if (!search.has_candidates)
        return sharing;
    sharing->replay = replay_accesses(selection, catalog, WITH_OBJECTS);
    for_each_write(&search, sharing->replay, describe_write);
    for (size_t i = sharing->lines->len; i-- > 0;) {
        struct shared_line *line = sharing->lines->pdata[i];
        classify_line(line, min_writes);
        if (!line->kinds)
            g_ptr_array_remove_index_fast(sharing->lines, i);
    }
    return sharing;
}

void sharing_free(struct sharing *sharing)
{
    if (!sharing)
        return;
    g_ptr_array_unref(sharing->lines);
    replay_free(sharing->replay);
    g_free(sharing);
}

void writer_get_extent(const struct writer *writer, unsigned *start, unsigned *end)
{
    *start = __builtin_ctzg(writer->bytes);
    *end = MAX_LINE_SIZE - __builtin_clzg(writer->bytes);
}
