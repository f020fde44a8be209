/* The blob format of the store: zstd frames with content size and checksum, most of which hold
 * protobuf messages. Thread-safe. */
#ifndef INSTR_SCHEMA_FORMAT_PACKING_H
#define INSTR_SCHEMA_FORMAT_PACKING_H

#include "common/error.h"

#include <protobuf-c/protobuf-c.h>

enum {
    PACKING_MAX_FRAME = 64 << 20, /* decompressed */
    PACKING_PADDING = 16,         /* readable bytes after the end of decompressed data */
};

enum packing {
    PACK_MATCHES,      /* data with recurring sequences */
    PACK_ENTROPY_ONLY, /* data with few distinct bytes but no recurring sequences; no match search
                        */
};

/* Append one frame to `out`. */
void pack_bytes(GByteArray *out, const void *data, size_t size, enum packing packing);
void pack_message(GByteArray *out, const ProtobufCMessage *message);

/* Decompresses the frame at `*data`, and advances `*data` and `*size` past it. */
GByteArray *unpack_bytes(const uint8_t **data, size_t *size, GError **error);

/* Memory for a parsed message, freed all at once. Its size is limited, because two bytes of input
 * can allocate a whole struct. */
struct arena;
void arena_free(struct arena *arena);
typedef struct arena Arena;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Arena, arena_free)

/* The message lives as long as `*arena`, which the caller frees even on failure. */
void *parse_message(const ProtobufCMessageDescriptor *type, const void *data, size_t size,
                    struct arena **arena, GError **error);
/* unpack_bytes, then parse_message. */
void *unpack_message(const ProtobufCMessageDescriptor *type, const uint8_t **data, size_t *size,
                     struct arena **arena, GError **error);

#endif
