add_library(instr_reader STATIC
  audit.c
  catalog.c
  find_calls.c
  scan.c
  selection.c
  site.c
  summary_need.c
  timeline.c
  totals.c
  trace.c)
target_link_libraries(instr_reader PUBLIC instr_store)
target_sources(instr_sqlite_callers INTERFACE audit.c catalog.c scan.c selection.c totals.c trace.c)
