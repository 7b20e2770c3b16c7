#include "cli/cli.h"
#include "primfuse/builder.h"

int main(int argc, char** argv) {
  return primfuse::run_cli(argc, argv, {.build_graph = primfuse::build_graph});
}
