/* Leaks the results of libc functions, or with an argument releases them all. Either way libc fills
 * its own caches and stream buffers. No call uses the network. */
#define _GNU_SOURCE
#include <dirent.h>
#include <glob.h>
#include <locale.h>
#include <netdb.h>
#include <pwd.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <wchar.h>

static int should_release;
static char *(*volatile duplicate_string)(const char *) = strdup;
static int (*volatile format_string)(char **, const char *, ...) = asprintf;

static void release_block(void *volatile block)
{
    if (should_release)
        free(block);
}

// NOLINTBEGIN(clang-analyzer-unix.Stream): the streams leak on purpose
static void allocate_strings(void)
{
    char *text = NULL;
    release_block(duplicate_string("indirect"));
    format_string(&text, "%d %s %.1f %d %d %d %d", 1, "two", 3.0, 4, 5, 6, 7);
    puts(text);
    release_block(text);
    sscanf("scanned word", "%ms", &text);
    release_block(text);
    release_block(realpath("/usr/../usr", NULL));
    release_block(canonicalize_file_name("/usr/."));
    release_block(wcsdup(L"wide"));
}

static void allocate_streams(void)
{
    static char *text;
    static size_t size;
    FILE *file = fopen("/etc/passwd", "r");
    if (!file)
        abort();
    getline(&text, &size, file);
    release_block(text);
    if (should_release)
        fclose(file);
    for (int is_closed = 0; is_closed <= 1; is_closed++) {
        FILE *stream = open_memstream(&text, &size);
        fprintf(stream, "%20000d", 1);
        if (is_closed || should_release) {
            fclose(stream);
            release_block(text);
        }
    }
}

static void allocate_structures(void)
{
    struct addrinfo *addresses, hints = {.ai_flags = AI_NUMERICHOST | AI_CANONNAME};
    glob_t paths;
    regex_t pattern;
    DIR *directory = opendir("/");
    if (getaddrinfo("127.0.0.1", "ssh", &hints, &addresses) &&
        getaddrinfo("127.0.0.1", "22", &hints, &addresses))
        abort();
    glob("/etc/passw?", 0, NULL, &paths);
    regcomp(&pattern, "a+b", REG_EXTENDED);
    if (!directory || regexec(&pattern, "aab", 0, NULL, 0))
        abort();
    if (should_release) {
        closedir(directory);
        freeaddrinfo(addresses);
        globfree(&paths);
        regfree(&pattern);
    }
}
// NOLINTEND(clang-analyzer-unix.Stream)

int main(int argument_count, char **)
{
    should_release = argument_count > 1;
    allocate_strings();
    allocate_streams();
    allocate_structures();
    setlocale(LC_ALL, "C.UTF-8");
    localtime(&(time_t){0});
    getpwuid(0);
}
