/* The runtime's side of the shared mapping (proto/mapping.h). Slots are identified by index. Every
 * function needs the runtime lock, except the accessors of the header. */
#ifndef INSTR_RTCLIENT_TRANSPORT_MAPPING_H
#define INSTR_RTCLIENT_TRANSPORT_MAPPING_H

#include "proto/mapping_sizes.h"
#include "proto/wire.pb-c.h"

/* Maps a private header, and drops the slots and the file that a forked child has inherited. With
 * no memory for a header, the process runs without a shared file. */
void mapping_start(void);
/* Makes the disable bits cover the site numbers below `site_end`, which may move them. Returns
 * false if there is no memory. */
bool mapping_reserve_sites(uint32_t site_end);

/* Returns the bits of Instr__Shortage that apply to the process. */
uint32_t mapping_get_shortages(void);
void mapping_add_shortage(Instr__Shortage shortage);

/* Creates the shared file if there is none. Returns its descriptor, or -1. */
int mapping_share_file(void);
/* Returns the number of files shared so far; 0 while the mapping is private. */
uint32_t mapping_get_generation(void);
/* Adds a counter array of `size` bytes to the shared file, with the first `used_size` bytes of
 * `counters`. Returns its offset, or 0. */
size_t mapping_add_counters(const uint64_t *counters, size_t used_size, size_t size);
/* Copies `size` bytes from `data` to `offset` in the shared file. */
bool mapping_write_file(size_t offset, const void *data, size_t size);
/* Maps `size` bytes of the shared file, from `offset`, over the memory at `address`. */
bool mapping_attach_file(void *address, size_t size, size_t offset);

/* Maps the slot with the next index. Returns null on failure. */
struct slot *mapping_add_slot(void);
bool mapping_is_slot_shared(size_t index);
/* Moves slot `index` into the shared file if it is not there. No thread may be writing to the slot.
 */
void mapping_move_slot(size_t index);
/* Copies the header of slot `index`, without its buffers, to the shared file. Safe while the owning
 * thread runs. */
void mapping_publish_slot(size_t index);

/* Accessors of struct mapping_header, valid after mapping_start. */
bool mapping_is_paused(void);
void mapping_set_paused(bool is_paused);
uint32_t mapping_get_stack_request_count(void);
/* Makes each thread record its stack trace at its next slow path. */
void mapping_request_stack_traces(void);
uint64_t mapping_get_heartbeat(void);
uint64_t mapping_get_retired_events(void);
void mapping_add_retired_events(uint64_t count);
void mapping_set_unsent_tables(bool has_unsent);
void mapping_set_unsent_thread_list(bool has_unsent);
void mapping_set_exit_time(uint64_t time_ns);
void mapping_set_image_ending(enum image_ending ending);
const struct site_mode_table *mapping_get_site_modes(void);
const _Atomic uint32_t *mapping_get_disabled_sites(void);

#endif
