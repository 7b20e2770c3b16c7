#pragma once

#include <stdint.h>

/// Fills the weights with small numbers, the same on every machine.
static inline void start_weights(float* weights, int count) {
  uint32_t state = 1;
  for (int i = 0; i < count; ++i) {
    state = state * 1664525 + 1013904223;
    weights[i] = (float)(state >> 8U) / 0x1p24F - 0.5F;
  }
}
