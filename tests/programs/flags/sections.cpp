// Links only if --gc-sections discards every dead_ symbol, as missing_function has no definition.
#include "sections.h"

int (*dead_handler)() = missing_function;
int dead_buffer[1000];
thread_local int (*dead_thread_handler)() = missing_function;
int (**dead_indirect_handler)() = &dead_handler;

void *create_dead_shape()
{
    return new dead_shape;
}

static volatile int live_total;
int (*volatile live_handlers[])(int) = {add_in_other_unit};
thread_local int (*volatile live_thread_handler)(int) = add_in_other_unit;
const char *volatile live_label = "label";
live_shape shape;

int main()
{
    live_total = live_handlers[0](2);
    live_inline_total = shape.get_area();
    live_thread_handler = nullptr;
    live_label = nullptr;
    return live_total - 2;
}
