add_executable(primfuse_demo main.cpp)

# TARGET host compiles one variant of each kernel. Leave it out for a library that runs on any x86-64 CPU.
foreach(rule IN ITEMS add_n gelu layer_norm mean relu rsqrt silu softmax stack)
  primfuse_add_library(demo_${rule} MODEL ${rule}.pf DIMS cols=768 TARGET host)
  target_link_libraries(primfuse_demo PRIVATE demo_${rule})
endforeach()

primfuse_add_library(demo_rms_norm GRAPH rms_norm.cpp DIMS cols=768 TARGET host)
target_link_libraries(primfuse_demo PRIVATE demo_rms_norm)

if(PRIMFUSE_BUILD_TESTS)
  add_test(NAME examples.demo COMMAND primfuse_demo)
endif()
