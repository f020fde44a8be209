instr_add_runtime_layer(core
  SOURCES annotations.c buffer_pool.c counters.c site_modes.c modules.c process.c record.c sampling.c
          session.c stack_trace.c state_probe.c thread_context.c
  DEPENDS instr_runtime_transport)
instr_embed_site_table(annotations.c annotations)
