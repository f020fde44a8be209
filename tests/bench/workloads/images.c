/* A codec: encodes a made-up picture as JPEG and PNG, then decodes and resizes both, SIZE times. */
#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_RESIZE_IMPLEMENTATION
#define STB_IMAGE_WRITE_IMPLEMENTATION
#include "size.h"

#include <stb/stb_image.h>
#include <stb/stb_image_resize.h>
#include <stb/stb_image_write.h>

enum { SIDE = 256, SMALL_SIDE = 100, CHANNELS = 3 };

struct file {
    unsigned char bytes[SIDE * SIDE * CHANNELS * 2];
    int size;
};

static void append_bytes(void *context, void *data, int size)
{
    struct file *file = context;
    memcpy(file->bytes + file->size, data, size);
    file->size += size;
}

int main(int argc, char **argv)
{
    static unsigned char picture[SIDE * SIDE * CHANNELS], small[SMALL_SIDE * SMALL_SIDE * CHANNELS];
    static struct file files[2];
    for (unsigned i = 0; i < sizeof picture; i++)
        picture[i] = i / CHANNELS % SIDE * (i / CHANNELS / SIDE) / (16 << i % CHANNELS);
    stbi_write_jpg_to_func(append_bytes, &files[0], SIDE, SIDE, CHANNELS, picture, 85);
    stbi_write_png_to_func(append_bytes, &files[1], SIDE, SIDE, CHANNELS, picture, 0);
    unsigned long sum = 0;
    for (long round = 0; round < 2 * parse_argument(argc, argv, 1); round++) {
        const struct file *file = &files[round % 2];
        int width = 0, height = 0, channels;
        unsigned char *pixels =
            stbi_load_from_memory(file->bytes, file->size, &width, &height, &channels, CHANNELS);
        stbir_resize_uint8(pixels, width, height, 0, small, SMALL_SIDE, SMALL_SIDE, 0, CHANNELS);
        sum += small[round * 97 % sizeof small];
        stbi_image_free(pixels);
    }
    printf("%lu\n", sum);
    return 0;
}
