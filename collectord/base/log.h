/* One line on stderr per message, with its priority in front when that is the journal. Any thread.
 */
#ifndef INSTR_COLLECTORD_BASE_LOG_H
#define INSTR_COLLECTORD_BASE_LOG_H

#include <glib.h>
#include <syslog.h>

void log_write_line(int priority, const char *format, ...) G_GNUC_PRINTF(2, 3);

#endif
