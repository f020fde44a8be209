instr_add_fuzzer(fuzz_config RUNS 3000 LIBRARIES instr_pass
  SEEDS ${PROJECT_SOURCE_DIR}/configs/*.json ${PROJECT_SOURCE_DIR}/docs/examples/*.json)
target_sources(fuzz_config PRIVATE json_mutator.c)

instr_add_fuzzer(fuzz_filter RUNS 10000 LIBRARIES instr_pass)
