# An image pipeline. `./dev build primfuse_image && build/bin/primfuse_image` writes cartoon.ppm.
primfuse_add_library(fractal MODEL fractal.pf)
primfuse_add_library(cartoon MODEL cartoon.pf)

add_executable(primfuse_image main.c)
target_link_libraries(primfuse_image PRIVATE fractal cartoon)
