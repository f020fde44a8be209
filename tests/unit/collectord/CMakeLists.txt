instr_add_unit_test(test_backlog instr_collector_pipeline)
instr_add_unit_test(test_mode_policy instr_collector_policy m)

add_library(decoder_fixture STATIC decoder_fixture.c)
target_link_libraries(decoder_fixture PUBLIC instr_collector_decode PkgConfig::CMOCKA)
foreach(name test_decoder test_reorder_queue test_stack)
  instr_add_unit_test(${name} decoder_fixture)
endforeach()
instr_add_unit_test(test_decode_queue decoder_fixture instr_collector_pipeline)
