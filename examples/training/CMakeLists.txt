# Two networks that learn in plain C. `./dev build primfuse_spirals primfuse_oscillator` builds them.
foreach(name IN ITEMS spirals oscillator)
  primfuse_add_library(${name} MODEL ${name}.pf RULES network.pf TARGET host
                       STATES weights=next_weights mean=next_mean spread=next_spread)
  add_executable(primfuse_${name} ${name}.c)
  target_link_libraries(primfuse_${name} PRIVATE ${name})
  if(PRIMFUSE_BUILD_TESTS)
    add_test(NAME examples.${name} COMMAND primfuse_${name}) # Each fails unless it has learned.
  endif()
endforeach()
