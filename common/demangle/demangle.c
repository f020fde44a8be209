#include "common/demangle/schemes.h"

#include <glib.h>
#include <pthread.h>

enum {
    STACK_BYTES_PER_SYMBOL_BYTE = 4096, /* an unoptimized build uses up to half of this */
    MAX_LENGTH_ON_CALLER_STACK = 512,
    SYMBOL_PREFIX_LENGTH = 256,
    HASH_DIGIT_COUNT = 16,
};

static void *try_schemes(void *data)
{
    struct demangling *demangling = data;
    /* Rust comes first, because its legacy symbols are also valid Itanium symbols. */
    demangle_rust(demangling);
    if (!demangling->name)
        demangle_itanium(demangling);
    return NULL;
}

/* LLVM's parser and printer have no recursion limit. Returns false if no thread can be created. */
static bool try_schemes_on_large_stack(struct demangling *demangling, size_t symbol_length)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, (1 << 20) + symbol_length * STACK_BYTES_PER_SYMBOL_BYTE);
    pthread_t thread;
    int status = pthread_create(&thread, &attributes, try_schemes, demangling);
    pthread_attr_destroy(&attributes);
    return status == 0 && pthread_join(thread, NULL) == 0;
}

char *demangle_with_format(const char *symbol, enum name_format format)
{
    struct demangling demangling = {.symbol = symbol, .format = format};
    size_t length = strlen(symbol);
    if (length <= MAX_LENGTH_ON_CALLER_STACK)
        try_schemes(&demangling);
    else if (length > MAX_SYMBOL_LENGTH || !try_schemes_on_large_stack(&demangling, length))
        demangling.is_abbreviated = true;

    char *name = demangling.name;
    if (!name && !demangling.is_abbreviated && length <= MAX_NAME_LENGTH)
        return g_strdup(symbol);
    if (name && !demangling.is_abbreviated)
        return name;
    if (name && format >= NAME_WITHOUT_PARAMETERS)
        return name;
    g_autofree char *abbreviation =
        name ? name : g_strdup_printf("%.*s...", SYMBOL_PREFIX_LENGTH, symbol);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, symbol, -1);
    return g_strdup_printf("%s #%.*s", abbreviation, HASH_DIGIT_COUNT, hash);
}
