#include "schema/format/snapshot_record.h"

#include "schema/format/interval_summary.pb-c.h"
#include "schema/format/packing.h"

GBytes *snapshot_record_encode(const struct snapshot_record *record)
{
    Instr__SnapshotRecord message = INSTR__SNAPSHOT_RECORD__INIT;
    message.cause = record->cause;
    message.time_ns = record->time_ns;
    message.from_ns = record->from_ns;
    message.function = record->function;
    message.threshold_ns = record->threshold_ns;
    message.duration_ns = record->duration_ns;
    GByteArray *out = g_byte_array_new();
    pack_message(out, &message.base);
    return g_byte_array_free_to_bytes(out);
}

bool snapshot_records_decode(GArray *records, GBytes *data)
{
    size_t size;
    for (const uint8_t *next = g_bytes_get_data(data, &size); size;) {
        g_autoptr(Arena) arena = NULL;
        const Instr__SnapshotRecord *message =
            unpack_message(&instr__snapshot_record__descriptor, &next, &size, &arena, NULL);
        if (!message || message->cause >= SNAPSHOT_CAUSE_COUNT)
            return false;
        struct snapshot_record record = {message->cause,        message->time_ns,
                                         message->from_ns,      message->function,
                                         message->threshold_ns, message->duration_ns};
        g_array_append_val(records, record);
    }
    return true;
}
