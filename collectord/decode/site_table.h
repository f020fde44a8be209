/* The part of a module's site table (proto/sites.proto) that decoding needs, in flat arrays. */
#ifndef INSTR_COLLECTORD_DECODE_SITE_TABLE_H
#define INSTR_COLLECTORD_DECODE_SITE_TABLE_H

#include "proto/abi.h"
#include "schema/format/module.h"

struct site {
    uint64_t function;             /* the key of the function that contains the site */
    uint32_t previous_site;        /* in its event group: 1 + a site index, or 0 */
    uint32_t first_base_reference; /* 1 + an index into site_table.base_references, or 0 */
    uint32_t access_size;          /* bytes accessed, if that is constant */
    uint8_t size_word;             /* otherwise 1 + the index of the word with the size, or 0 */
    uint8_t role, word_count;
    uint8_t kind; /* enum event_kind */
    bool is_timed, is_counted, is_entry;
    bool is_library; /* `function` is a library function */
};

struct site_table {
    uint64_t hash;
    uint64_t event_kinds; /* as in struct module */
    uint32_t site_count;
    bool has_counters;
    struct site *sites;
    GArray *base_references; /* int32_t, one per word of each site that has any */
};

/* The events and words of one record: a single event, or an event group up to one of its sites. */
struct record_layout {
    uint32_t sites[GROUP_MAX_EVENTS];
    int32_t base_references[INSTR_MAX_WORDS]; /* 0 for a word that the record holds */
    uint32_t event_count, word_count, recorded_word_count;
};

/* Null if an event group of `module` is invalid. */
struct site_table *site_table_new(const struct module *module, GError **error);
void site_table_free(struct site_table *table);
size_t site_table_get_bytes(const struct site_table *table);

/* Fills `layout` for a record of site `index`, with RECORD_IS_GROUP if `is_group`. Never fails for
 * a table from site_table_new. */
bool site_table_get_layout(const struct site_table *table, uint32_t index, bool is_group,
                           struct record_layout *layout);

#endif
