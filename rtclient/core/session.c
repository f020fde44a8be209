#include "rtclient/core/session.h"

#include "rtclient/base/clock.h"
#include "rtclient/base/identity.h"
#include "rtclient/core/counters.h"
#include "rtclient/core/entry_points.h"
#include "rtclient/core/modules.h"
#include "rtclient/core/process.h"
#include "rtclient/core/site_modes.h"
#include "rtclient/core/thread_context.h"
#include "rtclient/transport/connection.h"
#include "rtclient/transport/mapping.h"

/* Packing site tables or a thread list is slow, so it is not repeated at every event while the
 * socket is full. */
#define METADATA_RETRY_NS (4 * MILLISECONDS)

static bool needs_thread_list;
static uint64_t next_metadata_attempt_ns;
static uint32_t reported_shortages;

void session_request_thread_list(void)
{
    mapping_set_unsent_thread_list(true);
    needs_thread_list = true;
}

void session_count_lost_events(uint64_t count)
{
    mapping_add_retired_events(count);
    needs_thread_list = true;
    if (mapping_get_shortages() != reported_shortages)
        session_poll(false); /* so that the cause is known even after a crash */
}

static bool send_thread_list(void)
{
    Instr__ThreadList thread_list = INSTR__THREAD_LIST__INIT;
    build_thread_list(&thread_list);
    thread_list.shortages = reported_shortages = mapping_get_shortages();
    Instr__Frame frame = INSTR__FRAME__INIT;
    frame.body_case = INSTR__FRAME__BODY_THREAD_LIST;
    frame.thread_list = &thread_list;
    needs_thread_list = !connection_send_frame(&frame, NULL, true);
    if (!needs_thread_list)
        mapping_set_unsent_thread_list(false);
    return !needs_thread_list;
}

static bool send_metadata(void)
{
    if (modules_send_tables() && (!needs_thread_list || send_thread_list()))
        return true;
    next_metadata_attempt_ns = read_monotonic_ns() + METADATA_RETRY_NS;
    return false;
}

bool session_poll(bool force)
{
    uint64_t time_ns = read_monotonic_ns();
    if ((force || time_ns >= connection_get_next_poll_ns()) && !is_shared_vm_child()) {
        if (connection_reconnect(modules_get_next_site())) {
            modules_mark_unsent();
            next_metadata_attempt_ns = 0;
            needs_thread_list = true;
        }
        counters_share();
        connection_schedule_poll(time_ns);
    }
    needs_thread_list |= mapping_get_shortages() != reported_shortages;
    return connection_is_open() && (force || time_ns >= next_metadata_attempt_ns) &&
           send_metadata();
}

/* Called often, so it reads the system clock at most once per CHECK_INTERVAL_TICKS. */
bool session_is_poll_due(void)
{
    enum { CHECK_INTERVAL_TICKS = 1 << 20 };
    static _Atomic uint64_t last_check_ticks;
    uint64_t ticks = read_ticks();
    if (ticks - atomic_load_explicit(&last_check_ticks, memory_order_relaxed) <
        CHECK_INTERVAL_TICKS)
        return false;
    bool is_due = read_monotonic_ns() >= connection_get_next_poll_ns();
    if (!is_due)
        atomic_store_explicit(&last_check_ticks, ticks, memory_order_relaxed);
    return is_due;
}

void __instr_poll_session(void)
{
    struct lock_guard guard;
    if (!(session_is_poll_due() || site_modes_have_changed()) || !runtime_lock(&guard))
        return;
    session_poll(false);
    site_modes_apply();
    runtime_unlock(&guard);
}
