// Halide's generator driver over the primitives, for add_halide_library.

#include <Halide.h>

#include "generators/registry.h"

int main(int argc, char** argv) {
  primfuse::register_generators();
  return Halide::Internal::generate_filter_main(argc, argv);
}
