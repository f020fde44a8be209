/* An event group while its record is being written (rtclient/core/buffer_groups.h). Fields are
 * listed from bit 0 up:
 *
 *     step       recorded words:4 | events:4 | site:24      totals up to and including `site`
 *     progress   step, with the site's tag | the cursor at which the record starts:32
 *
 * A progress of 0 means that no record is open. */
#ifndef INSTR_PROTO_GROUPS_H
#define INSTR_PROTO_GROUPS_H

#include "proto/abi.h"
#include "proto/records.h"

enum {
    STEP_EVENT = 1 << 4,
    STEP_SITE = 1 << 8,
    GROUP_MAX_SIZE = RECORD_UNIT_SIZE + 8 * GROUP_MAX_WORDS, /* bytes of a record */
};

static inline uint32_t encode_step(uint32_t site, uint32_t event_count, uint32_t word_count)
{
    return site * STEP_SITE + event_count * STEP_EVENT + word_count;
}

/* These take a step or a progress. */
static inline uint32_t get_step_site(uint32_t step)
{
    return step / STEP_SITE;
}

static inline uint32_t get_step_event_count(uint32_t step)
{
    return step % STEP_SITE / STEP_EVENT;
}

static inline uint32_t get_step_word_count(uint32_t step)
{
    return step % STEP_EVENT;
}

static inline uint64_t encode_progress(uint32_t cursor, uint32_t first_site, uint32_t step)
{
    return (uint64_t)cursor << 32 | (first_site * STEP_SITE + step);
}

static inline uint32_t get_progress_cursor(uint64_t progress)
{
    return progress >> 32;
}

/* The head and the size of the record of all steps up to `progress`. */
static inline uint32_t get_progress_head(uint64_t progress)
{
    return encode_untimed_head(get_step_site(progress), true);
}

static inline uint32_t get_progress_size(uint64_t progress)
{
    return get_record_size(false, get_step_word_count(progress));
}

/* The words of one step's event, and its position in the group. */
struct step_shape {
    uint8_t word_count;
    uint8_t recorded_mask; /* bit `i` is set if word `i` has no base reference */
    bool is_last;
};

static inline uint32_t encode_step_shape(struct step_shape shape)
{
    return shape.word_count | shape.recorded_mask << 8 | shape.is_last << 16;
}

static inline struct step_shape decode_step_shape(uint32_t bits)
{
    return (struct step_shape){bits, bits >> 8, bits >> 16};
}

#endif
