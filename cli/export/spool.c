#include "cli/export/spool.h"

#include "cli/output/terminal.h"

#include <errno.h>

enum { BUFFER_COUNT = 4 };

struct spool {
    struct output *output;
    GThread *writer;
    GAsyncQueue *full, *spare; /* GString; a pointer to the spool marks the end of `full` */
    _Atomic bool failed;
};

static void *write_buffers(void *data)
{
    struct spool *spool = data;
    for (void *next; (next = g_async_queue_pop(spool->full)) != spool;) {
        GString *text = next;
        if (!spool->failed && fwrite(text->str, 1, text->len, spool->output->file) < text->len) {
            spool->output->failure = errno;
            spool->failed = true;
        }
        g_async_queue_push(spool->spare, g_string_truncate(text, 0));
    }
    return NULL;
}

struct spool *spool_new(struct output *output)
{
    struct spool *spool = g_new0(struct spool, 1);
    if (output->file == stdout)
        progress_release_terminal();
    spool->output = output;
    spool->full = g_async_queue_new();
    spool->spare = g_async_queue_new();
    for (int i = 0; i < BUFFER_COUNT; i++)
        g_async_queue_push(spool->spare, g_string_new(NULL));
    spool->writer = g_thread_new("spool", write_buffers, spool);
    return spool;
}

bool spool_write(struct spool *spool, GString *text)
{
    GString *buffer = g_async_queue_pop(spool->spare), empty = *buffer;
    *buffer = *text;
    *text = empty;
    g_async_queue_push(spool->full, buffer);
    return !spool->failed;
}

void spool_finish(struct spool *spool)
{
    g_async_queue_push(spool->full, spool);
    g_thread_join(spool->writer);
    g_async_queue_unref(spool->full);
    for (int i = 0; i < BUFFER_COUNT; i++)
        g_string_free(g_async_queue_pop(spool->spare), TRUE);
    g_async_queue_unref(spool->spare);
    g_free(spool);
}
