primfuse_layer(measure
  FOLDERS .
  USES primfuse_aot
  PRIVATE Threads::Threads)
set_source_files_properties(peak.cpp PROPERTIES COMPILE_OPTIONS "-O2;-ffp-contract=fast"
                                                SKIP_PRECOMPILE_HEADERS ON)
