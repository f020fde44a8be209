# Not a test: the end-to-end tests make their stores with it.
add_executable(write_store write_store.c)
target_link_libraries(write_store PRIVATE instr_store)
instr_add_unit_test(test_chunk_folding instr_format)
instr_add_unit_test(test_demangle instr_format)
instr_add_unit_test(test_estimator instr_format)
instr_add_unit_test(test_histogram instr_format)
instr_add_unit_test(test_summary instr_format)
instr_add_unit_test(test_event_kinds instr_reader)
instr_embed_site_table(test_event_kinds.c event_kinds)

# Fails if the SQL extension links a file that calls SQLite and is missing from instr_sqlite_callers.
add_test(NAME sqlite_extension_imports COMMAND ${CMAKE_NM} --dynamic $<TARGET_FILE:instr_sqlite>)
set_tests_properties(sqlite_extension_imports PROPERTIES FAIL_REGULAR_EXPRESSION " U sqlite3_")
