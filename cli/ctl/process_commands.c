#include "cli/ctl/process_commands.h"

#include "cli/ctl/daemon_client.h"
#include "cli/output/cell.h"

#include <inttypes.h>

static void print_process_count(struct context *context, const Instr__Reply *reply,
                                bool applies_to_new_processes)
{
    output_printf(&context->output, "%u process%s%s\n", reply->processes,
                  reply->processes == 1 ? "" : "es",
                  applies_to_new_processes && !context->pid ? ", and in those to come" : "");
}

static bool set_paused(struct context *context, Instr__Request__Action action,
                       const char *past_tense_verb, GError **error)
{
    g_autoptr(Instr__Reply) reply = daemon_send_request(context, action, error);
    if (!reply)
        return false;
    output_printf(&context->output, "%s recording in ", past_tense_verb);
    print_process_count(context, reply, true);
    return true;
}

bool run_pause(struct context *context, GError **error)
{
    return set_paused(context, INSTR__REQUEST__ACTION__PAUSE, "paused", error);
}

bool run_resume(struct context *context, GError **error)
{
    return set_paused(context, INSTR__REQUEST__ACTION__RESUME, "resumed", error);
}

bool run_snapshot(struct context *context, GError **error)
{
    g_autoptr(Instr__Reply) reply =
        daemon_send_request(context, INSTR__REQUEST__ACTION__SNAPSHOT, error);
    if (!reply)
        return false;
    if (*reply->status->store_error)
        return fail(error, "the snapshot was not stored: %s", reply->status->store_error);
    g_autofree char *window = format_number(CELL_DURATION, reply->status->flight_ns);
    if (reply->status->flight_ns)
        output_printf(&context->output, "stored the last %s of ", window);
    else
        output_printf(&context->output, "stored everything so far of ");
    print_process_count(context, reply, false);
    return true;
}

static bool add_rule(struct context *context, Instr__Request__Action action,
                     const char *verb_phrase, GError **error)
{
    if (!*context->arguments[0])
        return fail(error, "the pattern is empty; '*' matches every function");
    g_autoptr(Instr__Reply) reply = daemon_send_request(context, action, error);
    if (!reply)
        return false;
    output_printf(&context->output, "%s %" PRIu64 " function%s in ", verb_phrase, reply->functions,
                  reply->functions == 1 ? "" : "s");
    print_process_count(context, reply, true);
    if (reply->processes && !reply->functions)
        print_error("note: no function loaded so far matches '%s'; * and ? are wildcards",
                    context->arguments[0]);
    return true;
}

bool run_disable(struct context *context, GError **error)
{
    return add_rule(context, INSTR__REQUEST__ACTION__DISABLE, "disabled", error);
}

bool run_enable(struct context *context, GError **error)
{
    return add_rule(context, INSTR__REQUEST__ACTION__ENABLE, "enabled", error);
}

bool run_time(struct context *context, GError **error)
{
    return context->off
               ? add_rule(context, INSTR__REQUEST__ACTION__TIME_OFF, "unpinned", error)
               : add_rule(context, INSTR__REQUEST__ACTION__TIME, "timing every call of", error);
}
