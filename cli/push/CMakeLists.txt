pkg_check_modules(CURL REQUIRED IMPORTED_TARGET libcurl>=7.85)
find_package(ZLIB REQUIRED)

add_library(instr_push STATIC
  calls.c
  checkpoints.c
  clickhouse.c
  credentials.c
  insert_buffer.c
  minutes.c
  run_metadata.c
  runs.c
  sites.c
  tables.c
  transport_security.c)
set_source_files_properties(tables.c PROPERTIES
  OBJECT_DEPENDS ${PROJECT_SOURCE_DIR}/schema/clickhouse/tables.sql)
target_link_libraries(instr_push PUBLIC instr_framework PkgConfig::CURL PRIVATE instr_sql ZLIB::ZLIB)

add_executable(instr-push main.c)
set_target_properties(instr-push PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/instr)
target_link_libraries(instr-push PRIVATE instr_push)

install(TARGETS instr-push DESTINATION libexec/instr COMPONENT cli)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/schema/clickhouse DESTINATION share/instr COMPONENT cli)
