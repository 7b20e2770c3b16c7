add_library(ptx_executor STATIC collectives.cpp instructions.cpp integers.cpp launch.cpp memory.cpp parser.cpp
                                reals.cpp shared_memory.cpp tokens.cpp)
set_target_properties(ptx_executor PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
target_include_directories(ptx_executor PUBLIC "${PROJECT_SOURCE_DIR}")
# Kernels run on it in every kind of build, and in programs that have no sanitizer's runtime.
# An instruction's rounding modifier becomes the host's rounding mode.
target_compile_options(ptx_executor PRIVATE -O2 -fno-sanitize=all -frounding-math -ffp-contract=off)

primfuse_tests(ptx SOURCES instructions_test.cpp rules_test.cpp USES ptx_executor)
