#include "cli/cli.h"

int main(int argc, char** argv) { return primfuse::run_cli(argc, argv); }
