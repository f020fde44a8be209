add_library(instr_collector_decode STATIC
  batches.c
  cost_model.c
  decoder.c
  module_map.c
  output.c
  records.c
  reorder_queue.c
  samples.c
  short_records.c
  site_cache.c
  site_table.c
  stack.c
  stack_traces.c
  states.c)
target_link_libraries(instr_collector_decode PUBLIC instr_store)
