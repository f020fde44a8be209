/* The list of verifier plugins, which readers use without a lock.
 *
 * A published list never changes. A writer publishes a new one, and frees the old one, and any
 * library, once each reader that could have seen it has left. Each reader increments one of two
 * counters. The writer directs new readers to the other while it waits for one to reach 0, so a
 * steady stream of readers cannot starve it. Every atomic access is sequentially consistent: a
 * reader that the writer did not count must load the list after it was published. */
#include "pass/verifier/registry.h"

#include <dlfcn.h>
#include <glib.h>
#include <pthread.h>
#include <stdatomic.h>

struct instr_verifier {
    _Atomic(struct plugin_entry *) plugins;
    atomic_uint counter_index, readers[2];
    pthread_mutex_t write_lock; /* not a GMutex, which ThreadSanitizer cannot see */
};

struct read_section registry_enter(struct instr_verifier *verifier)
{
    unsigned counter_index = atomic_load(&verifier->counter_index);
    atomic_fetch_add(&verifier->readers[counter_index], 1);
    return (struct read_section){atomic_load(&verifier->plugins), counter_index};
}

void registry_leave(struct instr_verifier *verifier, struct read_section read_section)
{
    atomic_fetch_sub(&verifier->readers[read_section.counter_index], 1);
}

static void publish_plugins(struct instr_verifier *verifier, struct plugin_entry *plugins)
{
    struct plugin_entry *old = atomic_exchange(&verifier->plugins, plugins);
    for (int round = 0; round < 2; round++) {
        unsigned counter_index = atomic_fetch_xor(&verifier->counter_index, 1);
        while (atomic_load(&verifier->readers[counter_index]))
            g_usleep(50);
    }
    g_free(old);
}

/* The index of the plugin with that name, or else of the list's end. */
static size_t find_plugin_index(const struct plugin_entry *plugins, const char *name)
{
    size_t index = 0;
    while (plugins[index].plugin && g_strcmp0(plugins[index].plugin->name, name) != 0)
        index++;
    return index;
}

static bool add_plugin(struct instr_verifier *verifier, struct plugin_entry entry, char **error)
{
    if (entry.plugin->abi != INSTR_VERIFIER_ABI) {
        *error = g_strdup_printf("the plugin is for verifier interface %u, expected %d",
                                 entry.plugin->abi, INSTR_VERIFIER_ABI);
        return false;
    }
    if (!entry.plugin->name) {
        *error = g_strdup("the plugin has no name");
        return false;
    }
    pthread_mutex_lock(&verifier->write_lock);
    const struct plugin_entry *old = atomic_load(&verifier->plugins);
    size_t count = find_plugin_index(old, entry.plugin->name);
    bool is_new = !old[count].plugin;
    if (is_new) {
        struct plugin_entry *plugins = g_new0(struct plugin_entry, count + 2);
        memcpy(plugins, old, count * sizeof *old);
        plugins[count] = entry;
        publish_plugins(verifier, plugins);
    } else {
        *error = g_strdup_printf("there is already a plugin named '%s'", entry.plugin->name);
    }
    pthread_mutex_unlock(&verifier->write_lock);
    return is_new;
}

bool instr_verifier_add(struct instr_verifier *verifier, const struct instr_verifier_plugin *plugin,
                        char **error)
{
    return add_plugin(verifier, (struct plugin_entry){plugin, NULL}, error);
}

bool instr_verifier_load(struct instr_verifier *verifier, const char *path, char **error)
{
    /* Given a bare name, dlopen would search the library path and not the working directory. */
    g_autofree char *file = g_strconcat(strchr(path, '/') ? "" : "./", path, NULL);
    void *library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        *error = g_strdup_printf("cannot load verifier plugin: %s", dlerror());
        return false;
    }
    struct plugin_entry entry = {dlsym(library, "instr_verifier_plugin"), library};
    g_autofree char *cause = NULL;
    if (entry.plugin && add_plugin(verifier, entry, &cause))
        return true;
    *error = g_strdup_printf("cannot load verifier plugin: %s: %s", path,
                             cause ? cause : "it does not define instr_verifier_plugin");
    dlclose(library);
    return false;
}

bool instr_verifier_remove(struct instr_verifier *verifier, const char *name)
{
    pthread_mutex_lock(&verifier->write_lock);
    const struct plugin_entry *old = atomic_load(&verifier->plugins);
    size_t index = find_plugin_index(old, name), count = find_plugin_index(old, NULL);
    struct plugin_entry removed = old[index];
    if (removed.plugin) {
        struct plugin_entry *plugins = g_memdup2(old, (count + 1) * sizeof *old);
        memmove(&plugins[index], &plugins[index + 1], (count - index) * sizeof *old);
        publish_plugins(verifier, plugins);
    }
    pthread_mutex_unlock(&verifier->write_lock);
    if (removed.library)
        dlclose(removed.library);
    return removed.plugin;
}

struct instr_verifier *instr_verifier_new(void)
{
    static const struct plugin_entry built_in[] = {{&targets_plugin, NULL}, {NULL, NULL}};
    struct instr_verifier *verifier = g_new0(struct instr_verifier, 1);
    atomic_init(&verifier->plugins, g_memdup2(built_in, sizeof built_in));
    pthread_mutex_init(&verifier->write_lock, NULL);
    return verifier;
}

void instr_verifier_free(struct instr_verifier *verifier)
{
    if (!verifier)
        return;
    struct plugin_entry *plugins = atomic_load(&verifier->plugins);
    for (struct plugin_entry *entry = plugins; entry->plugin; entry++)
        if (entry->library)
            dlclose(entry->library);
    g_free(plugins);
    pthread_mutex_destroy(&verifier->write_lock);
    g_free(verifier);
}
