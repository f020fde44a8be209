/* instrd: collects traces into a store, as a daemon or for one command. */
#include "collectord/base/log.h"
#include "collectord/main/modes.h"
#include "common/paths.h"

#include <fcntl.h>
#include <locale.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

void tune_for_collecting(void)
{
    /* The system call then fails with EPIPE or EFBIG, which is handled. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    /* Each traced process takes two descriptors. */
    struct rlimit files;
    if (!getrlimit(RLIMIT_NOFILE, &files))
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    /* Columns are freed and made anew all the time; giving their pages back would fault them in
     * again. */
    mallopt(M_MMAP_THRESHOLD, 8 << 20);
    mallopt(M_TRIM_THRESHOLD, 32 << 20);
    /* Each further arena would reserve 64 MiB of a limited address space, and hardly use it. */
    struct rlimit address_space;
    if (!getrlimit(RLIMIT_AS, &address_space) && address_space.rlim_cur != RLIM_INFINITY)
        mallopt(M_ARENA_MAX, 1);
}

/* If descriptor 0, 1 or 2 stayed closed, the store or the socket could get its number, and a log
 * message would be written to it. */
static void reserve_standard_descriptors(void)
{
    int descriptor;
    while ((descriptor = open("/dev/null", O_RDWR | O_CLOEXEC)) >= 0 && descriptor <= STDERR_FILENO)
        continue;
    if (descriptor >= 0)
        close(descriptor);
}

int main(int, char **argv)
{
    setlocale(LC_CTYPE, "");
    setvbuf(stderr, NULL, _IOLBF, 0);
    reserve_standard_descriptors();
    g_autoptr(GError) error = NULL;
    struct options options;
    int status = -1;
    if (options_parse(&options, argv, &error)) {
        if (!options.db) {
            options.db = get_default_store_path();
            g_autofree char *directory = g_path_get_dirname(options.db);
            g_mkdir_with_parents(directory, 0700);
        }
        status =
            options.command ? run_command(&options, &error) : serve_as_daemon(&options, &error);
    }
    options_clear(&options);
    if (error)
        log_write_line(LOG_ERR, "%s", error->message);
    return status < 0 ? EXIT_FAILURE : status;
}
