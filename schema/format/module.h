/* A module's site table: parsed, validated, and resolved to function keys and event kinds. */
#ifndef INSTR_SCHEMA_FORMAT_MODULE_H
#define INSTR_SCHEMA_FORMAT_MODULE_H

#include "proto/events.h"
#include "schema/format/packing.h"

/* The enums of proto/events.h for a field's name. */
struct field_info {
    enum event_field id; /* FIELD_NONE if no consumer interprets the field in this event kind */
    uint8_t pack_index;  /* N of "name.N", at most UINT8_MAX; otherwise 0 */
};

struct layout_info {
    enum event_kind kind;
    uint8_t word_count;              /* of a record */
    const struct field_info *fields; /* parallel to Layout.fields */
};

/* Every index in `table` is in range, and every site has the constants that its layout names. */
struct module {
    uint64_t hash;
    Instr__SiteTable *table;
    /* By function. A key is a hash of the symbol and of Function.scope, so an inline function has
     * one key in all modules, runs and stores. Never 0. */
    uint64_t *function_keys;
    struct layout_info *layouts; /* parallel to table->layouts */
    uint64_t event_kinds;        /* the EVENT_BIT of each layout's kind */
    struct field_info *fields;   /* the storage of all layouts' `fields` */
    struct arena *arena;
};

uint64_t module_hash(const void *table, size_t size);
struct module *module_parse(const void *table, size_t size, GError **error);

/* Sites and locations are nearly all of a large table, so parsing without them is much faster. */
enum module_part {
    MODULE_WHOLE,
    MODULE_FUNCTIONS, /* the source, configs, files and functions */
    MODULE_LAYOUTS,
};

/* Parses `part` of `sites`, the blob of a row of the table `modules`. */
struct module *module_unpack(GBytes *sites, enum module_part part, GError **error);
void module_free(struct module *module);
typedef struct module Module;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Module, module_free)

/* The number of words that `field` occupies in a record; 0 if it is constant. */
uint64_t field_get_word_count(const Instr__Field *field);

#endif
