#include "schema/format/packing.h"

#include <string.h>
#define ZSTD_STATIC_LINKING_ONLY /* for the literal compression switch, a plain parameter */
#include <zstd.h>

enum { ARENA_BLOCK = 64 << 10, ARENA_LIMIT = 512 << 20 };

static void free_compressor(void *context)
{
    ZSTD_freeCCtx(context);
}

static void free_decompressor(void *context)
{
    ZSTD_freeDCtx(context);
}

static GPrivate compressor = G_PRIVATE_INIT(free_compressor);
static GPrivate decompressor = G_PRIVATE_INIT(free_decompressor);

void pack_bytes(GByteArray *out, const void *data, size_t size, enum packing packing)
{
    ZSTD_CCtx *context = g_private_get(&compressor);
    if (!context) {
        g_private_set(&compressor, context = ZSTD_createCCtx());
        ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
        ZSTD_CCtx_setParameter(context, ZSTD_c_literalCompressionMode, ZSTD_ps_enable);
    }
    /* A negative level is the stride of the match search. */
    ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel,
                           packing == PACK_ENTROPY_ONLY ? -4096 : 1);
    size_t start = out->len, capacity = ZSTD_compressBound(size);
    g_byte_array_set_size(out, start + capacity);
    size_t packed = ZSTD_compress2(context, out->data + start, capacity, data, size);
    if (ZSTD_isError(packed))
        g_error("zstd: %s", ZSTD_getErrorName(packed));
    g_byte_array_set_size(out, start + packed);
}

void pack_message(GByteArray *out, const ProtobufCMessage *message)
{
    g_autofree uint8_t *plain = g_malloc(protobuf_c_message_get_packed_size(message) + 1);
    pack_bytes(out, plain, protobuf_c_message_pack(message, plain), PACK_MATCHES);
}

GByteArray *unpack_bytes(const uint8_t **data, size_t *size, GError **error)
{
    size_t packed = ZSTD_findFrameCompressedSize(*data, *size);
    unsigned long long plain = ZSTD_getFrameContentSize(*data, *size);
    if (ZSTD_isError(packed)) {
        fail(error, "invalid zstd frame: %s", ZSTD_getErrorName(packed));
        return NULL;
    }
    if (plain > PACKING_MAX_FRAME) {
        fail(error, "invalid zstd frame: content size %llu (maximum %d)", plain, PACKING_MAX_FRAME);
        return NULL;
    }
    ZSTD_DCtx *context = g_private_get(&decompressor);
    if (!context)
        g_private_set(&decompressor, context = ZSTD_createDCtx());
    uint8_t *bytes = g_malloc(plain + PACKING_PADDING);
    size_t result = ZSTD_decompressDCtx(context, bytes, plain, *data, packed);
    if (ZSTD_isError(result)) {
        g_free(bytes);
        fail(error, "cannot decompress a zstd frame: %s", ZSTD_getErrorName(result));
        return NULL;
    }
    memset(bytes + plain, 0, PACKING_PADDING);
    *data += packed;
    *size -= packed;
    return g_byte_array_new_take(bytes, plain);
}

struct arena {
    GHashTable *large; /* protobuf-c frees its big scratch tables early */
    GPtrArray *blocks;
    uint8_t *next;
    size_t remaining, used;
};

static void *arena_allocate(void *context, size_t size)
{
    struct arena *arena = context;
    size = (size + 8) & ~(size_t)7;
    if ((arena->used += size) > ARENA_LIMIT)
        return NULL;
    if (size > ARENA_BLOCK / 8) {
        void *large = g_malloc(size);
        g_hash_table_add(arena->large, large);
        return large;
    }
    if (size > arena->remaining) {
        g_ptr_array_add(arena->blocks, arena->next = g_malloc(ARENA_BLOCK));
        arena->remaining = ARENA_BLOCK;
    }
    arena->remaining -= size;
    arena->next += size;
    return arena->next - size;
}

static void arena_deallocate(void *context, void *memory)
{
    struct arena *arena = context;
    g_hash_table_remove(arena->large, memory);
}

void arena_free(struct arena *arena)
{
    if (!arena)
        return;
    g_hash_table_unref(arena->large);
    g_ptr_array_unref(arena->blocks);
    g_free(arena);
}

void *parse_message(const ProtobufCMessageDescriptor *type, const void *data, size_t size,
                    struct arena **arena, GError **error)
{
    *arena = g_new0(struct arena, 1);
    (*arena)->large = g_hash_table_new_full(NULL, NULL, g_free, NULL);
    (*arena)->blocks = g_ptr_array_new_with_free_func(g_free);
    ProtobufCAllocator allocator = {arena_allocate, arena_deallocate, *arena};
    void *message = protobuf_c_message_unpack(type, &allocator, size, data);
    if (!message)
        fail(error, "malformed or oversized %s", type->short_name);
    return message;
}

void *unpack_message(const ProtobufCMessageDescriptor *type, const uint8_t **data, size_t *size,
                     struct arena **arena, GError **error)
{
    g_autoptr(GByteArray) plain = unpack_bytes(data, size, error);
    return plain ? parse_message(type, plain->data, plain->len, arena, error) : NULL;
}
