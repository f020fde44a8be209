/* Loads the libraries that the arguments name, and calls `enter_library` in each. */
#include "scenario.h"

#include <dlfcn.h>

typedef void entry(void (*callback)(void));

INLINED void *load_library(const char *path)
{
    void *library = dlopen(path, RTLD_NOW);
    REQUIRE(library || !puts(dlerror()));
    return library;
}

INLINED entry *call_entry_point(void *library)
{
    entry *enter_library = (entry *)dlsym(library, "enter_library");
    enter_library(run_leaf);
    return enter_library;
}

TRACED void *load_all(void *unused)
{
    for (char **path = extra_arguments; *path; path++)
        call_entry_point(load_library(*path));
    return unused;
}

/* The first thread is older than the runtime, if only the libraries link that. */
TRACED void load_concurrently(void)
{
    join_thread(start_thread(load_all, NULL));
    load_all(NULL);
}

TRACED void load_sequentially(void)
{
    entry *previous = NULL;
    long reused_address_count = 0;
    REPEAT (size) {
        for (char **path = extra_arguments; *path; path++) {
            void *library = load_library(*path);
            entry *enter_library = call_entry_point(library);
            reused_address_count += enter_library == previous;
            previous = enter_library;
            dlclose(library);
        }
    }
    REQUIRE(reused_address_count);
}

MAIN(SCENARIO(load_concurrently), SCENARIO(load_sequentially))
