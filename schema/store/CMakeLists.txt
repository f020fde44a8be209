add_library(instr_store STATIC
  compaction.c
  interval_rows.c
  reclaim.c
  retention.c
  store.c
  store_file.c
  summary_rows.c
  volume.c
  writer.c)
set_source_files_properties(store.c PROPERTIES OBJECT_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/schema.sql)
target_link_libraries(instr_store PUBLIC instr_format PkgConfig::SQLITE)
target_sources(instr_sqlite_callers INTERFACE interval_rows.c store.c store_file.c summary_rows.c)
