/* Annotations for traced programs. Without instr-cc, which defines __INSTR_TRACE__, they compile to
 * nothing and their arguments are not evaluated. All are safe in any thread and in signal handlers.
 */
#ifndef INSTR_H
#define INSTR_H

/* On a function: leave it uninstrumented, whatever the config says. */
#ifdef __clang__
#define INSTR_SKIP __attribute__((disable_sanitizer_instrumentation))
#else
#define INSTR_SKIP
#endif

/* Longer names and marker texts are cut to this many bytes. */
#define INSTR_TEXT_MAX 128

#ifdef __INSTR_TRACE__

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* A point in time, with a text. */
void instr_mark(const char *text);
/* A named interval. An end closes the thread's latest open span of that name. */
void instr_span_begin(const char *name);
void instr_span_end(const char *name);
/* The current value of a named quantity. */
void instr_counter(const char *name, double value);
/* Stop and restart recording in the whole process. */
void instr_pause(void);
void instr_resume(void);
/* Have a flight recorder store what it holds. */
void instr_snapshot(void);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#else

/* Not sizeof, after which clang warns of a static variable that nothing else uses. */
#define INSTR_UNUSED_(value) (0 ? (void)(value) : (void)0)
#define instr_mark(text) INSTR_UNUSED_(text)
#define instr_span_begin(name) INSTR_UNUSED_(name)
#define instr_span_end(name) INSTR_UNUSED_(name)
#define instr_counter(name, value) (INSTR_UNUSED_(name), INSTR_UNUSED_(value))
#define instr_pause() ((void)0)
#define instr_resume() ((void)0)
#define instr_snapshot() ((void)0)

#endif
#endif
