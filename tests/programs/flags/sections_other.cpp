// The second translation unit of sections.cpp.
#include "sections.h"

volatile int other_total;
dead_shape dead_instance;
live_shape other_shape;

int add_in_other_unit(int amount)
{
    live_inline_total = other_shape.get_area();
    other_total = amount;
    return other_total;
}
