#include "tests/fuzz/collectord/record_generator.h"

#include "proto/mapping.h"
#include "proto/records.h"

static const enum control_tag control_tags[] = {
    TAG_CLOCK,        TAG_REBASE, TAG_STACK,      TAG_FORK,   TAG_PAUSE,  TAG_SNAPSHOT,   TAG_SKIP,
    TAG_SIGNAL_STACK, TAG_TRACER, TAG_CHECKPOINT, TAG_STATES, TAG_CALLER, TAG_STACK_TRACE};

struct input get_packed_site_table(void)
{
    static const uint8_t table[] = {
#embed "every_role.sites"
    };
    return (struct input){table, sizeof table};
}

const struct module *get_module(void)
{
    static struct module *module;
    if (!module)
        module = module_parse(get_packed_site_table().data, get_packed_site_table().size, NULL);
    return module;
}

static uint8_t *write_integer(uint8_t *out, uint64_t value, size_t size)
{
    return (uint8_t *)memcpy(out, &value, size) + size;
}

static uint8_t *write_control_record(uint8_t *out, enum control_tag tag, uint64_t word)
{
    if (tag == TAG_CALLER) /* `word` supplies the site and the frame */
        return write_integer(out,
                             encode_timed_head(tag, TAG_FIRST_SITE + word % 32,
                                               ((int64_t)(word >> 5 & 15) - 8) * (1 << 14)),
                             8);
    out = !is_timed_control_tag(tag)
              ? write_integer(out, encode_untimed_head(tag, 0), 4)
              : write_integer(out, encode_timed_head(tag, word % 4096, 0), 8);
    return write_integer(out, word, tag == TAG_CHECKPOINT ? 0 : 8);
}

/* The switch has no default, so that the compiler reports a new tag, which `control_tags` needs
 * too. */
static uint64_t generate_control_word(enum control_tag tag, uint64_t time_ns, struct input *input)
{
    uint64_t mode = read_byte(input), value = read_byte(input);
    if (mode < 64)
        return value << mode;
    switch (tag) {
    case TAG_CLOCK:
    case TAG_REBASE:
    case TAG_PAUSE:
    case TAG_SNAPSHOT:
    case TAG_TRACER:
    case TAG_CHECKPOINT:
    case TAG_STATES:
        return time_ns + (value << mode % 32);
    case TAG_STACK:
        return STACK_TOP - (value << mode % 32);
    case TAG_SIGNAL_STACK:
        return (uint32_t)(STACK_TOP - (value << mode % 32)) | mode << RECORD_ADDRESS_BITS;
    case TAG_CALLER:
        return value << 1 | mode % 2;
    case TAG_STACK_TRACE:
        return value % 4 | (mode % 2 ? STACK_TRACE_IS_REQUIRED : 0);
    case TAG_FORK:
    case TAG_SKIP:
    case TAG_FIRST_SITE:
        break;
    }
    return value % 4;
}

/* `value` supplies the ticks, the frame, RECORD_IS_GROUP and every word. */
static uint8_t *write_site_record(uint8_t *out, size_t index, uint64_t value, bool has_short_tags,
                                  uint64_t *event_count)
{
    const struct module *module = get_module();
    Instr__Site **sites = module->table->sites;
    const Instr__Layout *layout = module->table->layouts[sites[index]->layout];
    uint32_t member_count = 0, word_count = 0;
    size_t site_number = index + 1;
    bool is_group = !layout->timed && value % 4;
    do {
        const Instr__Site *member = sites[site_number - 1];
        member_count++;
        word_count +=
            is_group && member->n_base_references ? 0 : module->layouts[member->layout].word_count;
        site_number = member->previous_site;
    } while (site_number && is_group);

    uint64_t tag = TAG_FIRST_SITE + index;
    int64_t frame_offset = ((int64_t)(value & 15) - 8) * (1 << 14);
    if (has_short_tags && value & 16 && !word_count &&
        (layout->role == INSTR__ROLE__ROLE_ENTER ||
         role_has_property(layout->role, ROLE_ENDS_CALL)))
        out = write_integer(out, encode_short_record(index, frame_offset), 4);
    else if (layout->timed)
        out = write_integer(out, encode_timed_head(tag, value >> 5 << 7, frame_offset), 8);
    else
        out = write_integer(out, encode_untimed_head(tag, is_group), 4);
    while (word_count--)
        out = write_integer(out, value, 8);
    if (role_has_property(layout->role, ROLE_IS_EVENT))
        *event_count += member_count;
    return out;
}

uint64_t generate_records(uint8_t *records, uint64_t time_ns, bool has_short_tags,
                          struct input input)
{
    size_t site_count = get_module()->table->n_sites;
    uint64_t event_count = 0;
    uint8_t *out = write_control_record(records, TAG_CLOCK, time_ns);
    while (input.size) {
        size_t index = read_byte(&input) % (site_count + G_N_ELEMENTS(control_tags));
        if (index < site_count) {
            out = write_site_record(out, index, read_byte(&input), has_short_tags, &event_count);
        } else {
            enum control_tag tag = control_tags[index - site_count];
            out = write_control_record(out, tag, generate_control_word(tag, time_ns, &input));
            for (int word = 1; tag == TAG_STATES && word < STATE_READING_WORDS; word++)
                out = write_integer(out, generate_control_word(TAG_CLOCK, 0, &input), 8);
        }
    }
    return event_count * EXTENT_EVENT + (out - records);
}
