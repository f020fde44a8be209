/* The reading side of the plugin registry. */
#ifndef INSTR_PASS_VERIFIER_REGISTRY_H
#define INSTR_PASS_VERIFIER_REGISTRY_H

#include "instr/verifier.h"

struct plugin_entry {
    const struct instr_verifier_plugin *plugin; /* NULL ends a list */
    void *library;                              /* NULL unless it was loaded */
};

struct read_section {
    const struct plugin_entry *plugins; /* unchanged and loaded until registry_leave */
    unsigned counter_index;
};

struct read_section registry_enter(struct instr_verifier *verifier);
void registry_leave(struct instr_verifier *verifier, struct read_section read_section);

extern const struct instr_verifier_plugin targets_plugin;

#endif
