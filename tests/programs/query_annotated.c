/* Annotates each line of its input, and crashes at one that says so. */
#include <instr.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

static int double_value(int n)
{
    return 2 * n;
}

static void kill_self(void)
{
    raise(SIGKILL);
}

static void handle_line(const char *line, int number)
{
    instr_span_begin("line");
    instr_mark(line);
    instr_counter("doubled", double_value(number));
    if (!strcmp(line, "crash"))
        kill_self();
    instr_span_end("line");
}

int main(void)
{
    char line[100];
    for (int number = 1; fgets(line, sizeof line, stdin); number++) {
        line[strcspn(line, "\n")] = '\0';
        handle_line(line, number);
    }
    return 0;
}
