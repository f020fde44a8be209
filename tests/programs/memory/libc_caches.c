/* Calls libc functions that fill its caches. With an argument, it releases their results. */
#include <dirent.h>
#include <envz.h>
#include <glob.h>
#include <locale.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <wchar.h>
#include <wordexp.h>

static int is_current_directory(const struct dirent *entry)
{
    return localtime(&(time_t){0}) && entry->d_name[0] == '.' && !entry->d_name[1];
}

int main(int argc, char **)
{
    static char *message, *environment;
    static wchar_t *wide_word;
    static struct dirent **entries;
    static glob_t paths = {.gl_offs = 2};
    static wordexp_t words;
    static regex_t regex;
    if (!setlocale(LC_ALL, "C.UTF-8") || regcomp(&regex, "é[[:alpha:]]+", REG_ICASE) ||
        asprintf(&message, "%m") < 0 || glob("~root", GLOB_TILDE | GLOB_DOOFFS, NULL, &paths) ||
        wordexp("~root two", &words, 0) ||
        scandir("/", &entries, is_current_directory, NULL) != 1 ||
        envz_add(&environment, &(size_t){0}, "name", "value") ||
        swscanf(L"word", L"%mls", &wide_word) != 1)
        return 1;
    if (argc == 1)
        return 0;
    regfree(&regex);
    free(message);
    globfree(&paths);
    wordfree(&words);
    free(entries[0]);
    free((void *)entries);
    free(environment);
    free(wide_word);
}
