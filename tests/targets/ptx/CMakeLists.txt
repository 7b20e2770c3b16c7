add_library(ptx_executor STATIC collectives.cpp instructions.cpp integers.cpp launch.cpp memory.cpp parser.cpp
                                reals.cpp shared_memory.cpp tokens.cpp)
set_target_properties(ptx_executor PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
target_include_directories(ptx_executor PUBLIC "${PROJECT_SOURCE_DIR}")
# Kernels run on it in every kind of build, and in programs that have no sanitizer's runtime.
# An instruction's rounding modifier becomes the host's rounding mode.
target_compile_options(ptx_executor PRIVATE -O2 -fno-sanitize=all -frounding-math -ffp-contract=off)

primfuse_tests(ptx SOURCES instructions_test.cpp rules_test.cpp USES ptx_executor)

# A build with dependencies of its own may lack these.
find_path(CUTLASS_HEADERS cutlass/cutlass.h HINTS "${Python3_SITELIB}/cutlass_library/source/include")
if(EXISTS "${nvidia_tools}/nvcc" AND CUTLASS_HEADERS)
  add_custom_command(OUTPUT cutlass_products.ptx DEPENDS cutlass_products.cu
    COMMAND "${nvidia_tools}/nvcc" --ptx -arch=sm_80 --expt-relaxed-constexpr -I "${CUTLASS_HEADERS}"
            "${CMAKE_CURRENT_SOURCE_DIR}/cutlass_products.cu" -o cutlass_products.ptx)
  target_sources(ptx_tests PRIVATE cutlass_test.cpp cutlass_products.ptx)
  target_compile_definitions(ptx_tests PRIVATE CUTLASS_PTX="${CMAKE_CURRENT_BINARY_DIR}/cutlass_products.ptx")
endif()
