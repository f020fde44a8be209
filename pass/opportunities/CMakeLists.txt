instr_add_pass_layer(opportunities
  SOURCES
    custom.c
    get_accesses.c
    get_allocators.c
    get_assumptions.c
    get_base_pointers.c
    get_calls.c
    get_geps.c
    get_may_allocate.c
    get_memory_intrinsics.c
    get_operations.c
    get_pointer_facts.c
    get_scopes.c
    numbers.c
    registry.c
    signedness.c
    site.c
    source_locations.c
    table.c
  LAYERS context
  LIBRARIES instr_demangle)
