/* Counts floating-point operations, each lane of a vector as one and a fused multiply-add as two.
 *
 *     instr-cc --instr-hooks --instr-config=flop_counter.json -O2 app.c flop_counter.c -o app
 *
 * The arguments are constants, so as a linked runtime each hook folds to one addition. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum { FLOAT_TYPE_ID = 2 };

static uint64_t singles, doubles; /* not atomic: for one thread */

static void count_flops(int is_single, int32_t bytes, uint64_t flops_per_lane)
{
    if (is_single)
        singles += flops_per_lane * (bytes / sizeof(float));
    else
        doubles += flops_per_lane * (bytes / sizeof(double));
}

void __instrumentor_post_numeric(int32_t type_id, int32_t sub_type_id, int32_t size)
{
    count_flops(type_id == FLOAT_TYPE_ID || sub_type_id == FLOAT_TYPE_ID, size, 1);
}

void __instrumentor_post_call(char *callee_name, int32_t return_value_size)
{
    count_flops(strstr(callee_name, "f32") != NULL, return_value_size, 2);
}

__attribute__((destructor)) static void print_flops(void)
{
    fprintf(stderr, "flops: %llu single, %llu double\n", (unsigned long long)singles,
            (unsigned long long)doubles);
}
