// Shared by the two translation units, so that each has a copy of these comdats.
#pragma once

int missing_function();
int add_in_other_unit(int amount);

inline volatile int live_inline_total;

struct dead_shape {
    virtual int get_area()
    {
        return missing_function();
    }
};

struct live_shape {
    virtual int get_area()
    {
        return 1;
    }
};
