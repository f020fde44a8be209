instr_add_fuzzer(fuzz_chunk RUNS 10000 LIBRARIES instr_format)
