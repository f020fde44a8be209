/* The program in a recorded command line, which is a list of shell-quoted words. The other words
 * may hold secrets. The caller frees each returned string. */
#ifndef INSTR_COMMON_COMMAND_LINE_H
#define INSTR_COMMON_COMMAND_LINE_H

/* The first word, unquoted. A process can overwrite it with a title that holds its arguments. */
char *command_line_get_argv0(const char *line);

/* The part of `argv0` that is known to name the program: all of it if it has no whitespace, '=' or
 * ':'. Otherwise it is a title or an unusual path, and the result is its last component if that
 * matches `comm`, the kernel's name for the process (may be null), or else the text before the
 * first of those characters. */
char *extract_program_name(const char *argv0, const char *comm);

/* The `comm` that a setproctitle library sets for the title in `argv0`, or null if its 15 bytes
 * contain no argument. */
char *get_title_comm(const char *argv0);

#endif
