/* A selection as timeline viewers see it: tracks that hold nested slices, instants and counters.
 * A format encodes them. */
#ifndef INSTR_CLI_EXPORT_TRACK_FORMAT_H
#define INSTR_CLI_EXPORT_TRACK_FORMAT_H

#include "schema/reader/site.h"

/* Perfetto drops a slice or an instant that has this many slices around it on its track. */
enum { TRACK_MAX_DEPTH = 512 };

enum track_kind {
    TRACK_PROCESS,
    TRACK_THREAD,
    TRACK_DEEP_CALLS,    /* TRACK_MAX_DEPTH further levels of the parent thread's stack */
    TRACK_BESIDE_THREAD, /* the parent thread's states or lock waits */
    TRACK_SPANS,
    TRACK_COUNTER,
};

struct track {
    enum track_kind kind;
    uint64_t id, parent; /* from 1; a process has no parent */
    int32_t pid, tid;    /* no two processes or threads share one */
    int32_t parent_tid;
    const char *name;
};

enum item_kind { ITEM_BEGIN, ITEM_END, ITEM_INSTANT, ITEM_COUNT };

/* The argument that marks an item with `is_estimate`. No parameter can have this name. */
#define ESTIMATE_ARGUMENT "estimated duration"

/* A named value of an item: `text`, or `number` if that is null. */
struct item_argument {
    const char *name, *text;
    uint64_t number;
};

/* The end of an arrow between two instants. */
enum flow_end { FLOW_NONE, FLOW_SOURCE, FLOW_TARGET };

/* Names and texts are valid UTF-8. */
struct item {
    enum item_kind kind;
    const struct track *track;
    const char *name;
    const char *category; /* a word, or null */
    bool is_call;
    bool is_estimate; /* of the end of a call, or an instant one: its duration is an estimate */
    double count;
    const struct site *site;        /* null unless the item has fields to show */
    const uint64_t *words;          /* the values of the fields of `site` */
    const GString *deferred_values; /* of a call: the result of defer_values, or null */
    const struct item_argument *arguments;
    size_t argument_count;
    enum flow_end flow_end;
    uint64_t flow_id;
};

struct track_file {
    GString *out;
    GHashTable *interned_ids; /* for the format's use: owned function name -> id */
};

enum { TRACK_MAX_TIMESTAMP_BYTES = 40 };

/* `encode_item` encodes an item once, without its time. `write_item` adds the time, for each
 * occurrence. */
struct track_format {
    void (*write_header)(struct track_file *file);
    void (*add_track)(struct track_file *file, const struct track *track);
    void (*encode_item)(struct track_file *file, const struct item *item, GString *encoded_item);
    /* Optional. If set, the values of an ITEM_BEGIN go here and not to `encode_item`, and `values`
     * is passed on with the matching ITEM_END. */
    void (*defer_values)(const struct item *item, GString *values);
    /* Writes at most TRACK_MAX_TIMESTAMP_BYTES bytes more than `encoded_item` has, and returns the
     * end of the output. */
    char *(*write_item)(char *out, const GString *encoded_item, uint64_t time_ns);
    const char *trailer;
    bool writes_empty_calls_as_instants; /* a call of duration 0 is one ITEM_INSTANT */
};

extern const struct track_format chrome_format, perfetto_format;

#endif
