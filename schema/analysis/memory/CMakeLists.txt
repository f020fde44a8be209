add_library(instr_analysis_memory STATIC
  access_counts.c
  access_values.c
  cache_model.c
  callees.c
  geometry.c
  globals.c
  heap.c
  heap_events.c
  heap_profile.c
  heap_rows.c
  heap_tree.c
  line_profile.c
  mapped_ranges.c
  memory_site.c
  objects.c
  replay.c
  shadow.c
  sharing.c
  watch_history.c
  watch_scan.c
  watch_target.c
  working_set.c)
target_link_libraries(instr_analysis_memory PUBLIC instr_analysis_base instr_analysis_calls)
target_sources(instr_sqlite_callers INTERFACE globals.c)
