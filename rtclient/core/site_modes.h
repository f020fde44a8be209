/* Copies the modes that the collector chooses (proto/site_modes.h) to the modules' mode words. */
#ifndef INSTR_RTCLIENT_CORE_SITE_MODES_H
#define INSTR_RTCLIENT_CORE_SITE_MODES_H

/* Needs no lock, once the runtime has started. */
bool site_modes_have_changed(void);
/* Does nothing unless the modes have changed. */
void site_modes_apply(void);
/* Waits up to a second for the collector's first modes. Only the first call in a process waits. */
void site_modes_await_first(void);
/* Makes every site timed. A forked child calls it while it still has its parent's header. */
void site_modes_reset(void);

#endif
