#pragma once

#include "passes/plan/plan.h"

namespace primfuse {

/// The least that a kernel has to do, whatever its schedule.
struct LaunchCost {
  double bytes = 0;          ///< Each element that it reads or writes, once.
  double flops = 0;          ///< Ops on reals. A multiply-add is two, and a math function one.
  double integer_ops = 0;    ///< Of a dot of narrow integers. A multiply-add is two.
  double written_bytes = 0;  ///< A part of `bytes`.
  double lasting_bytes = 0;  ///< Another: those of weights and carried tensors.

  void add(const LaunchCost& other, double times);
};

LaunchCost cost_of(const Plan& plan, const Launch& launch, const DimValues& dims);

}  // namespace primfuse
