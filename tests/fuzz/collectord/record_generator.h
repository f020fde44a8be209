/* Turns fuzzer input into well-formed records (proto/records.h) of the sites of
 * every_role.textproto. */
#ifndef INSTR_TESTS_FUZZ_COLLECTORD_RECORD_GENERATOR_H
#define INSTR_TESTS_FUZZ_COLLECTORD_RECORD_GENERATOR_H

#include "schema/format/module.h"
#include "tests/fuzz/input.h"

enum { STACK_TOP = 1 << 30 };

struct input get_packed_site_table(void);
/* The parsed site table, which lives until the process exits. */
const struct module *get_module(void);

/* Writes a clock record of `time_ns` and then the records that `input` selects, with sites numbered
 * from TAG_FIRST_SITE. `records` holds BUFFER_SIZE bytes and `input` at most 255. With
 * `has_short_tags`, short tag N stands for site index N. Returns the extent (proto/mapping.h). */
uint64_t generate_records(uint8_t *records, uint64_t time_ns, bool has_short_tags,
                          struct input input);

#endif
