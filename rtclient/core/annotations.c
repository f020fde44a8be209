/* Implements instr.h. Its events are the sites of a built-in module (annotations.textproto). */
#define __INSTR_TRACE__ 1
#include "rtclient/include/instr.h"

#include "rtclient/base/clock.h"
#include "rtclient/core/entry_points.h"
#include "rtclient/core/record.h"

enum annotation { MARK, SPAN_BEGIN, SPAN_END, COUNTER, ANNOTATION_COUNT };
enum { TEXT_WORDS = INSTR_TEXT_MAX / 8 };

static const uint8_t table[] = {
#embed "annotations.sites"
};

static struct instr_module module = {
    .abi_version = INSTR_ABI_VERSION,
    .site_count = ANNOTATION_COUNT,
    .table_size = sizeof table,
    .table = table,
};

static void record_annotation(enum annotation site, const char *text, double value)
{
    if (!should_record_event())
        return;
    union {
        uint64_t words[TEXT_WORDS + 1];
        struct {
            char text[INSTR_TEXT_MAX];
            double value;
        };
    } fields = {.value = value};
    /* Not strncpy, which the program may define and instrument. */
    for (size_t i = 0; text && i < sizeof fields.text && text[i]; i++)
        fields.text[i] = text[i];
    record_timed_event(&module, site, __builtin_frame_address(0), fields.words,
                       TEXT_WORDS + (site == COUNTER));
}

void instr_mark(const char *text)
{
    record_annotation(MARK, text, 0);
}

void instr_span_begin(const char *name)
{
    record_annotation(SPAN_BEGIN, name, 0);
}

void instr_span_end(const char *name)
{
    record_annotation(SPAN_END, name, 0);
}

void instr_counter(const char *name, double value)
{
    record_annotation(COUNTER, name, value);
}

void instr_pause(void)
{
    recording_set_paused(true);
}

void instr_resume(void)
{
    recording_set_paused(false);
}

void instr_snapshot(void)
{
    record_control(TAG_SNAPSHOT, read_monotonic_ns());
}
