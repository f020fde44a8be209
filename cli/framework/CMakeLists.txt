add_library(instr_framework STATIC
  annotation_rows.c
  cause_text.c
  empty_results.c
  event_rows.c
  follow.c
  live_table.c
  main.c
  memory_options.c
  notes.c
  options.c
  query.c
  scope.c
  state_columns.c
  time_view.c
  tree_rows.c
  verdict_notes.c)
target_link_libraries(instr_framework PUBLIC instr_analysis instr_fields)
