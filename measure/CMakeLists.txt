primfuse_layer(measure
  SOURCES costs.cpp limits.cpp peak.cpp stopwatch.cpp tuner.cpp workload.cpp
  USES primfuse_aot
  PRIVATE Threads::Threads)
set_source_files_properties(peak.cpp PROPERTIES COMPILE_OPTIONS "-O2;-ffp-contract=fast"
                                                SKIP_PRECOMPILE_HEADERS ON)
