#include "schema/analysis/base/stacks.h"

#include "common/brackets.h"
#include "common/demangle/demangle.h"

enum { MAX_FRAMES_IN_TEXT = 200 };

struct stacks {
    struct catalog *catalog;
    GMutex lock;
    GHashTable *known; /* a set */
    GPtrArray *all;
    GArray *locations; /* scratch */
    GHashTable *brief_names;
};

static guint hash_stack(const void *key)
{
    const struct stack *stack = key;
    return stack->function + stack->caller->index * 0x9e3779b1U + stack->line;
}

static gboolean is_same_stack(const void *left, const void *right)
{
    const struct stack *a = left, *b = right;
    return a->caller == b->caller && a->function == b->function && a->line == b->line &&
           (a->file == b->file || g_strcmp0(a->file, b->file) == 0);
}

struct stacks *stacks_new(struct catalog *catalog)
{
    struct stacks *stacks = g_new(struct stacks, 1);
    *stacks =
        (struct stacks){.catalog = catalog,
                        .known = g_hash_table_new(hash_stack, is_same_stack),
                        .all = g_ptr_array_new_with_free_func(g_free),
                        .locations = g_array_new(FALSE, FALSE, sizeof(struct source_location)),
                        .brief_names = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    g_mutex_init(&stacks->lock);
    g_ptr_array_add(stacks->all, g_new0(struct stack, 1));
    return stacks;
}

void stacks_free(struct stacks *stacks)
{
    if (!stacks)
        return;
    g_mutex_clear(&stacks->lock);
    g_hash_table_unref(stacks->known);
    g_ptr_array_unref(stacks->all);
    g_array_unref(stacks->locations);
    g_hash_table_unref(stacks->brief_names);
    g_free(stacks);
}

static const struct stack *push_frame(struct stacks *stacks, const struct stack *caller,
                                      struct source_location location)
{
    struct stack key = {caller, location.function, location.line ? location.file : NULL,
                        location.line, stacks->all->len};
    struct stack *stack = g_hash_table_lookup(stacks->known, &key);
    if (!stack) {
        stack = g_memdup2(&key, sizeof key);
        g_hash_table_add(stacks->known, stack);
        g_ptr_array_add(stacks->all, stack);
    }
    return stack;
}

/* Pushes the entries of `stacks->locations`, which are innermost first, and clears that array. */
static const struct stack *push_locations(struct stacks *stacks, const struct stack *stack)
{
    for (size_t i = stacks->locations->len; i-- > 0;)
        stack =
            push_frame(stacks, stack, g_array_index(stacks->locations, struct source_location, i));
    g_array_set_size(stacks->locations, 0);
    return stack;
}

const struct stack *stacks_get_empty(const struct stacks *stacks)
{
    return stacks->all->pdata[0];
}

const struct stack *stack_push_call(struct stacks *stacks, const struct stack *caller,
                                    uint64_t function)
{
    return catalog_get_function(stacks->catalog, function)->is_library
               ? caller
               : push_frame(stacks, caller, (struct source_location){.function = function});
}

const struct stack *stack_push_site(struct stacks *stacks, const struct stack *stack,
                                    const struct site *site)
{
    struct source_location location = site_get_source_location(site);
    do
        if (!catalog_is_function_excluded(stacks->catalog, location.function))
            g_array_append_val(stacks->locations, location);
    while (site_move_to_caller(site, &location));
    bool has_frame = stack->function == site->module->function_keys[site->entry->function];
    return push_locations(stacks, has_frame ? stack->caller : stack);
}

const struct stack *intern_stack(struct stacks *stacks, const struct chunk *chunk,
                                 const struct iterator_frame *root, struct iterator_frame *top,
                                 const struct site *site)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&stacks->lock);
    const uint64_t *keys = (const uint64_t *)chunk->functions->data;
    struct iterator_frame *frame = top;
    while (frame != root && !frame->user)
        frame--;
    const struct stack *stack = stacks->all->pdata[frame->user];
    while (frame++ != top) {
        stack = stack_push_call(stacks, stack, keys[frame->function]);
        frame->user = stack->index;
    }
    return site ? stack_push_site(stacks, stack, site) : stack;
}

static struct source_location get_frame_location(const struct stack *stack)
{
    return (struct source_location){
        .function = stack->function, .file = stack->file, .line = stack->line};
}

const struct stack *stack_truncate(struct stacks *stacks, const struct stack *stack, uint32_t depth)
{
    if (!depth)
        return stack;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&stacks->lock);
    for (; stack->caller && stacks->locations->len < depth; stack = stack->caller) {
        struct source_location location = get_frame_location(stack);
        g_array_append_val(stacks->locations, location);
    }
    return push_locations(stacks, stacks->all->pdata[0]);
}

bool stack_is_selected(const struct stack *stack, const struct selection *selection)
{
    while (stack->caller && !selection_has_function(selection, stack->function))
        stack = stack->caller;
    return stack->caller || !selection->functions;
}

static bool is_system_header(const char *file)
{
    return file && (g_str_has_prefix(file, "/usr/include/") || strstr(file, "/include/c++/") ||
                    strstr(file, "/lib/clang/"));
}

static struct source_location get_frame_location_with_file(struct stacks *stacks,
                                                           const struct stack *stack)
{
    struct source_location location = get_frame_location(stack);
    if (!location.file && location.function)
        location.file = catalog_get_function(stacks->catalog, location.function)->file;
    return location;
}

struct source_location stack_get_user_location(struct stacks *stacks, const struct stack *stack)
{
    const struct stack *frame = stack;
    for (int i = 0; frame->caller && i < MAX_FRAMES_IN_TEXT; i++, frame = frame->caller) {
        struct source_location location = get_frame_location_with_file(stacks, frame);
        if (!is_system_header(location.file))
            return location;
    }
    return get_frame_location_with_file(stacks, stack);
}

struct source_location site_get_user_location(struct catalog *catalog, const struct site *site,
                                              uint64_t event_function)
{
    struct source_location location = site_get_source_location(site), innermost = {};
    do {
        if (catalog_is_function_excluded(catalog, location.function))
            continue;
        if (!is_system_header(location.file))
            return location;
        if (!innermost.function)
            innermost = location;
    } while (site_move_to_caller(site, &location));
    if (innermost.function)
        return innermost;
    return (struct source_location){.function = event_function,
                                    .file = catalog_get_function(catalog, event_function)->file};
}

static const char *get_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *format_source_location(struct catalog *catalog, struct source_location location)
{
    if (location.line)
        return g_strdup_printf("%s:%u", get_base_name(location.file), location.line);
    return g_strdup(function_get_name(catalog, catalog_get_function(catalog, location.function)));
}

static const char *get_brief_name(struct stacks *stacks, uint64_t function)
{
    char *name = g_hash_table_lookup(stacks->brief_names, (void *)function);
    if (!name) {
        name = demangle_with_format(catalog_get_function(stacks->catalog, function)->symbol,
                                    NAME_WITHOUT_PARAMETERS);
        g_hash_table_insert(stacks->brief_names, (void *)function, name);
    }
    return name;
}

/* Drops the frames inside system headers, except the one that user code called. */
static const struct stack *skip_system_frames(struct stacks *stacks, const struct stack *stack)
{
    const struct stack *entered = stack, *frame = stack;
    for (int i = 0; frame->caller && i < MAX_FRAMES_IN_TEXT; i++, frame = frame->caller) {
        if (!is_system_header(get_frame_location_with_file(stacks, frame).file))
            return entered;
        entered = frame;
    }
    return stack;
}

char *format_stack(struct stacks *stacks, const struct stack *stack, bool brief)
{
    GString *text = g_string_new(stack->caller ? "" : "untraced code");
    g_autoptr(GString) name = g_string_new(NULL);
    if (brief)
        stack = skip_system_frames(stacks, stack);
    for (int i = 0; stack->caller; i++, stack = stack->caller) {
        g_string_append(text, i ? " < " : "");
        if (i == MAX_FRAMES_IN_TEXT)
            return g_string_free(g_string_append(text, "..."), FALSE);
        g_string_assign(name, get_brief_name(stacks, stack->function));
        if (brief)
            collapse_brackets(name, 0);
        g_string_append(text, name->str);
        if (stack->line && !(brief && is_system_header(stack->file)))
            g_string_append_printf(text, " (%s:%u)", get_base_name(stack->file), stack->line);
    }
    return g_string_free(text, FALSE);
}
