instr_add_pass_layer(trace
  SOURCES
    build_configs.c
    continuations.c
    event_groups.c
    frames.c
    function_prefixes.c
    function_scopes.c
    global_addresses.c
    group_code.c
    guards.c
    library_frames.c
    library_functions.c
    records.c
    return_paths.c
    short_records.c
    sibling_calls.c
    sibling_cycles.c
    signatures.c
    site_table.c
    source_values.c
    stack_switches.c
    tracer.c
  LAYERS core
  LIBRARIES instr_sites_proto)
