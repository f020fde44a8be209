/* A program with its own traced string functions, which a static libc also calls while it starts.
 * Compile with -fno-builtin. */
#include <stddef.h>

enum { CALL_COUNT = 1000 };

__attribute__((noinline)) static void copy_forward(char *target, const char *source, size_t size)
{
    for (size_t i = 0; i < size; i++)
        target[i] = source[i];
}

void *memcpy(void *restrict target, const void *restrict source, size_t size)
{
    copy_forward(target, source, size);
    return target;
}

void *memset(void *target, int value, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ((char *)target)[i] = (char)value;
    return target;
}

size_t strnlen(const char *text, size_t max_length)
{
    size_t length = 0;
    while (length < max_length && text[length])
        length++;
    return length;
}

size_t strlen(const char *text)
{
    return strnlen(text, (size_t)-1);
}

int strncmp(const char *left, const char *right, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (left[i] != right[i] || !left[i])
            return (unsigned char)left[i] - (unsigned char)right[i];
    return 0;
}

int strcmp(const char *left, const char *right)
{
    return strncmp(left, right, (size_t)-1);
}

char *stpcpy(char *restrict target, const char *restrict source)
{
    size_t length = strlen(source);
    return (char *)memcpy(target, source, length + 1) + length;
}

__attribute__((noinline)) static int copy_word(void)
{
    void *(*volatile copy)(void *, const void *, size_t) = memcpy;
    char word[8];
    copy(word, "word", sizeof "word");
    return word[0] == 'w';
}

int main(void)
{
    int copy_count = 0;
    for (int i = 0; i < CALL_COUNT; i++)
        copy_count += copy_word();
    return copy_count != CALL_COUNT;
}
