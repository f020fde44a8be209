#include "rtclient/core/site_modes.h"

#include "rtclient/base/clock.h"
#include "rtclient/base/system_call.h"
#include "rtclient/core/buffer_fast_path.h"
#include "rtclient/core/modules.h"
#include "rtclient/transport/mapping.h"

static _Atomic uint32_t applied_generation;
static bool has_waited;

static uint64_t encode_mode_word(enum site_mode mode, uint16_t short_tag)
{
    switch (mode) {
    case SITE_MODE_UNTIMED:
        return MODE_WORD_UNTIMED | encode_short_record(short_tag, 0);
    case SITE_MODE_PROBED:
        return PROBE_RECORD_COUNT * MODE_WORD_PROBE | encode_short_record(short_tag, 0);
    case SITE_MODE_COUNTED:
        return MODE_WORD_COUNTED;
    case SITE_MODE_OMITTED:
        return MODE_WORD_OMITTED;
    case SITE_MODE_TIMED:
        break;
    }
    return 0;
}

static void write_mode_words(const struct site_mode_table *table, bool is_reset)
{
    bool has_restored_function = false;
    for (uint32_t tag = 0, count = table->count; tag < count && tag < SHORT_TAG_COUNT; tag++) {
        uint32_t entry = table->entries[tag];
        _Atomic uint64_t *word = modules_find_mode_word(get_entry_site(entry));
        uint64_t value = is_reset ? 0 : encode_mode_word(get_entry_mode(entry), tag);
        if (!word || *word == value)
            continue;
        has_restored_function |= *word == MODE_WORD_COUNTED;
        *word = value;
    }
    /* The collector's stacks lack the open calls of a counted function. */
    if (has_restored_function && !is_reset)
        mapping_request_stack_traces();
}

bool site_modes_have_changed(void)
{
    return atomic_load_explicit(&mapping_get_site_modes()->generation, memory_order_relaxed) !=
           atomic_load_explicit(&applied_generation, memory_order_relaxed);
}

void site_modes_apply(void)
{
    if (!site_modes_have_changed())
        return;
    applied_generation = mapping_get_site_modes()->generation;
    write_mode_words(mapping_get_site_modes(), false);
}

void site_modes_await_first(void)
{
    enum { TIMEOUT_MS = 1000 };
    for (int ms = 0; !has_waited && ms < TIMEOUT_MS && !mapping_get_site_modes()->generation; ms++)
        SYS(nanosleep, &(struct timespec){.tv_nsec = MILLISECONDS}, NULL);
    has_waited = true;
}

void site_modes_reset(void)
{
    if (applied_generation)
        write_mode_words(mapping_get_site_modes(), true);
    applied_generation = 0;
    has_waited = false;
}
