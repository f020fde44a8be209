#include "rtclient/base/io.h"

#include "rtclient/base/system_call.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

static struct iovec make_iovec(const char *text)
{
    return (struct iovec){(char *)text, strlen(text)};
}

static void write_stderr(const struct iovec *parts, size_t count)
{
    long written = SYS(writev, STDERR_FILENO, parts, count);
    /* These errors also raise a signal. Consume it while it is still blocked. */
    if (written == -EPIPE || written == -EFBIG) {
        uint64_t raised = UINT64_C(1) << ((written == -EPIPE ? SIGPIPE : SIGXFSZ) - 1);
        SYS(rt_sigtimedwait, &raised, NULL, &(struct timespec){0}, sizeof raised);
    }
}

void print_warning(const char *message)
{
    struct iovec parts[] = {make_iovec("instr: "), make_iovec(message), make_iovec("\n")};
    write_stderr(parts, sizeof parts / sizeof *parts);
}

void print_variable_warning(const char *name, const char *value, const char *problem)
{
    struct iovec parts[] = {
        make_iovec("instr: "),          make_iovec(name),  make_iovec(" "),   make_iovec(problem),
        make_iovec(" (its value is '"), make_iovec(value), make_iovec("')\n")};
    write_stderr(parts, sizeof parts / sizeof *parts);
}

size_t read_file(const char *path, void *out, size_t size)
{
    long file = SYS(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return 0;
    long length = SYS(read, file, out, size);
    SYS(close, file);
    return length < 0 ? 0 : length;
}
