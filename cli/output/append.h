/* Appending to a GString, inlined. GLib's calls would take half the time of a long listing. */
#ifndef INSTR_CLI_OUTPUT_APPEND_H
#define INSTR_CLI_OUTPUT_APPEND_H

#include <glib.h>
#include <string.h>

/* Lengthens `out` by `size` bytes, for the caller to fill, and returns the first. */
static inline char *append_uninitialized(GString *out, size_t size)
{
    size_t start = out->len;
    if (G_LIKELY(start + size < out->allocated_len))
        out->str[out->len = start + size] = '\0';
    else
        g_string_set_size(out, start + size);
    return out->str + start;
}

static inline void append_bytes(GString *out, const char *bytes, size_t size)
{
    memcpy(append_uninitialized(out, size), bytes, size);
}

static inline void append_text(GString *out, const char *text)
{
    append_bytes(out, text, strlen(text));
}

#endif
