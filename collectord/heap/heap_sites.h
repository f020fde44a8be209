/* The sites of a module that bear on the heap. The collector keeps no parsed site table, and its
 * `struct site` is not the reader's, so this header exposes neither. */
#ifndef INSTR_COLLECTORD_HEAP_HEAP_SITES_H
#define INSTR_COLLECTORD_HEAP_HEAP_SITES_H

#include "schema/format/module.h"

struct memory_site;

struct heap_sites {
    uint64_t module;      /* the hash of the site table */
    GHashTable *by_index; /* site index -> struct memory_site, without its `site` */
    bool can_allocate;    /* some site records an allocation */
};

/* Returns null if `module` has no such site. */
struct heap_sites *heap_sites_new(const struct module *module);
/* Both accept null. */
void heap_sites_free(struct heap_sites *sites);
size_t heap_sites_get_bytes(const struct heap_sites *sites);

/* Returns the site table hash of a site from `by_index`, and sets `*index` to its site index. */
uint64_t heap_site_get_module(const struct memory_site *memory_site, uint32_t *index);

#endif
