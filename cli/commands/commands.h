#pragma once

#include "cli/request.h"
#include "frontends/program.h"

namespace primfuse {

void compile_model(const Program& program, const Request& request);
void run_model(const std::function<Program(const Request&)>& load, Request request);
void show_model(const Program& program, const Request& request);
void bench_model(const Program& program, const Request& request);
void tune_model(const Program& program, const Request& request);
void list_ops(const Request& request);

}  // namespace primfuse
