/* The functions that instrumented code calls (proto/abi.h). */
#ifndef INSTR_RTCLIENT_STUBS_STUBS_H
#define INSTR_RTCLIENT_STUBS_STUBS_H

#if !defined(__clang__)
#error "the record stubs need clang's preserve_most calling convention"
#endif

#include "proto/abi.h"

/* The stubs are hidden and linked into every executable and shared library, from libinstr_stubs.a:
 * a lazily bound PLT entry would clobber the registers that preserve_most saves. */
#define INSTR_STUB __attribute__((visibility("hidden"), preserve_most))

/* An entry or exit with no values, in the mode that its word of `module->mode_words` gives. */
INSTR_STUB void __instr_record_call(struct instr_module *module, uint32_t site, const void *frame);
/* An untimed event with one word. */
INSTR_STUB void __instr_record_word(struct instr_module *module, uint32_t site, uint64_t word);
/* Any event; `frame` is null when its layout is untimed. */
INSTR_STUB void __instr_record(struct instr_module *module, uint32_t site, const void *frame,
                               const uint64_t *words, uint32_t count);
/* The first, a middle and the last step of an event group (proto/groups.h), for an event with one
 * word. Each returns the `progress` for the next. */
INSTR_STUB uint64_t __instr_begin_group(struct instr_module *module, uint32_t step, uint64_t word);
INSTR_STUB uint64_t __instr_extend_group(struct instr_module *module, uint32_t step, uint64_t word,
                                         uint64_t progress);
INSTR_STUB uint64_t __instr_end_group(struct instr_module *module, uint32_t step, uint64_t word,
                                      uint64_t progress);
/* Any step. `shape` is from encode_step_shape, and `progress` is 0 for the first step. */
INSTR_STUB uint64_t __instr_record_step(struct instr_module *module, uint32_t step,
                                        const uint64_t *words, uint64_t progress, uint32_t shape);
/* Ends a group on an edge that leads to no further step. `progress` is not 0. */
INSTR_STUB void __instr_leave_group(uint64_t progress);
/* A site that is only counted. It has no countdown. */
INSTR_STUB void __instr_count(struct instr_module *module, uint32_t site);
/* For code that increments the counter inline (proto/mapping.h). `has_counted` is 1 if the
 * increment carried, and 0 if the counter was not found. */
INSTR_STUB void __instr_finish_count(struct instr_module *module, uint32_t site,
                                     uint32_t has_counted);
/* A ROLE_RESYNC, ROLE_RESYNC_UNTRACED or ROLE_SWITCH site. It is not an event, so it has no
 * countdown. */
INSTR_STUB void __instr_resync(struct instr_module *module, uint32_t site, const void *frame);

/* These two bracket a sibling call from a function with `size` bytes of local variables. The first
 * returns the argument for the second; or INSTR_FRAME_NOT_KEPT, if the frames that are kept for
 * such calls already take too much of the stack. */
INSTR_STUB uint64_t __instr_keep_frame(const void *frame, uint64_t size);
INSTR_STUB void __instr_release_frame(uint64_t outer_state);

/* Called by a constructor and a destructor of priority 0. Events may come before and after them. */
INSTR_STUB void __instr_load(struct instr_module *module);
INSTR_STUB void __instr_unload(struct instr_module *module);

/* Bracket the body of an ifunc resolver, which gets no sites. It can run before relocation is done
 * and before there is thread-local storage, so nothing that it calls is recorded. */
INSTR_STUB void __instr_resolver_enter(void);
INSTR_STUB void __instr_resolver_leave(void);

/* Precedes a call of clone(), whose child may run on the caller's thread-local storage. */
INSTR_STUB void __instr_prepare_clone(int flags);
/* Follows a call of sigaltstack(). */
INSTR_STUB void __instr_report_signal_stack(void);
/* Precedes the exit of a library call, during which the thread may have blocked, so that its
 * countdown has outlasted a pause or the absence of a collector. */
INSTR_STUB void __instr_check_countdown(void);
/* Precedes a call of _exit(), exec or the like, and follows it with IMAGE_ENDING_NONE if it
 * returns. `ending` is an enum image_ending (mapping.h). */
INSTR_STUB void __instr_announce_ending(uint32_t ending);

#endif
