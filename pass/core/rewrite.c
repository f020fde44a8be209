/* Gets the values of planned sites, and hands them to the sink. */
#include "pass/core/rewrite.h"

#include "pass/context/slots.h"
#include "pass/core/event.h"
#include "pass/core/site_placement.h"

static void event_collect_data(struct event *event, const struct site *site)
{
    event->site = *site;
    event->pack = NULL;
    EACH_ARGUMENT (i, event) {
        event->data[i] = argument_get_datum(&site->opportunity->arguments[i], &event->site);
        if (event->data[i].kind == DATUM_PACK)
            event->pack = list_pack_members(site);
    }
}

static void event_emit(struct event *event)
{
    struct site *site = &event->site;
    site->before = site->before ? site->before : make_insertion_point(site);
    site->pass->sink.emit(event);
    site->function_state->changed = true;
    site->function_state->site_count++;
    g_clear_pointer(&event->pack, g_ptr_array_unref);
}

void rewrite_site(const struct site *site)
{
    struct event event;
    event_collect_data(&event, site);
    event_emit(&event);
}

/* Updates `event` after the pre hook has replaced an alloca's size, which creates a new alloca. */
static void refresh_instruction(struct event *event)
{
    struct site *site = &event->site;
    LLVMValueRef current = function_get_instruction(site->function_state, site->ordinal);
    EACH_ARGUMENT (i, event)
        if (event->data[i].value == site->instruction)
            event->data[i].value = current;
    site->subject = site->instruction = current;
}

/* The post hook sees the operands from before the pre hook replaced any. */
static void rewrite_pre_and_post(const struct site *pre, const struct site *post)
{
    struct event event;
    event_collect_data(&event, post);
    rewrite_site(pre);
    refresh_instruction(&event);
    event_emit(&event);
}

static bool is_pre_post_pair(const struct site *first, const struct site *second)
{
    return first->opportunity->scope == SCOPE_INSTRUCTION &&
           first->opportunity == second->opportunity && first->ordinal == second->ordinal;
}

void rewrite_plan(struct function_state *state, const GArray *plan)
{
    for (unsigned i = 0; i < plan->len; i++) {
        struct site *site = &g_array_index(plan, struct site, i);
        /* An earlier site may have replaced the instruction, as when a hook resizes an alloca. */
        if (site->opportunity->scope == SCOPE_INSTRUCTION)
            site->subject = site->instruction = function_get_instruction(state, site->ordinal);
        if (i + 1 < plan->len && is_pre_post_pair(site, site + 1)) {
            site[1].subject = site[1].instruction = site->instruction;
            rewrite_pre_and_post(site, site + 1);
            i++;
        } else {
            rewrite_site(site);
        }
        slots_release(state->slots);
    }
}
