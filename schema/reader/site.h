/* The site of an event: its source location, its kind and the values of its fields. */
#ifndef INSTR_SCHEMA_READER_SITE_H
#define INSTR_SCHEMA_READER_SITE_H

#include "schema/reader/catalog.h"

/* Valid while the catalog is. */
struct site {
    const struct module *module; /* null if the site is unknown, and then it has no fields */
    const Instr__Site *entry;
    const Instr__Layout *layout;
    enum event_kind kind;
};

static inline bool site_has_property(const struct site *site, unsigned properties)
{
    return event_has_property(site->kind, properties);
}

/* `module` may be null, and `index` out of range; the site is then unknown. */
struct site module_get_site(const struct module *module, uint32_t index);
/* Returns the site of each entry of the chunk's dictionary; an entry that is not an event gets an
 * unknown site. Index the array with `step.op - iterator.ops`. The caller frees it. Thread-safe. */
struct site *chunk_resolve_sites(struct catalog *catalog, const struct chunk *chunk);

/* A location in the source code. */
struct source_location {
    uint64_t function; /* the key of the function whose source it is; 0 if the site is unknown */
    const char *file;
    uint32_t line, column; /* 0 when unknown */
    uint32_t inlined_at;   /* see site_move_to_caller */
};

/* The location of the site; without debug information, that of its function. */
struct source_location site_get_source_location(const struct site *site);
/* One of the `entry->n_other_locations` further lines of a basic block. */
struct source_location site_get_other_source_location(const struct site *site, size_t index);
/* Replaces `*location` with the location of the inlined call that contains it. Returns false if it
 * was not inlined. */
bool site_move_to_caller(const struct site *site, struct source_location *location);

/* One field of one event. */
struct value {
    const Instr__Field *field; /* null if there is no such field */
    const void *bytes;         /* little-endian, field->size per lane */
    size_t size;               /* bytes in all lanes; for a string, without padding */
};

/* Field `index` of the site's layout. `words` is step.words of an iterator that reads values. */
struct value site_get_value(const struct site *site, const uint64_t *words, size_t index);
/* The field `id`, if the site has it and the row of its kind in proto/events.h lists it. */
struct value site_get_field(const struct site *site, const uint64_t *words, enum event_field id);
/* As site_get_field, for member `pack_index` of a pack such as FIELD_PARAMETERS. */
struct value site_get_pack_member(const struct site *site, const uint64_t *words,
                                  enum event_field id, int pack_index);
/* FIELD_NONE if no consumer interprets field `index` of the site's layout. */
enum event_field site_get_field_id(const struct site *site, size_t index);

/* The first lane, extended by its sign if it has one. 0 if there is no such field. */
uint64_t value_get_integer(struct value value);
double value_get_real(struct value value);
/* Whether value_append writes a finite decimal number. */
bool value_is_number(struct value value);
/* Appends `value` as "-3", "0x7ffc10", "1.5", "<1, 2>" or "{01 ff}"; a string without quotes. */
void value_append(GString *out, struct value value);

#endif
