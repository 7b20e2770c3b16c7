// Halide's generator driver over the primitives, for add_halide_library.

#include <Halide.h>

#include "generators/primitives.h"

int main(int argc, char** argv) {
  primfuse::generators::register_all();
  return Halide::Internal::generate_filter_main(argc, argv);
}
