#pragma once

#include <filesystem>

#include "aot/workers/cache.h"
#include "aot/workers/process.h"

namespace primfuse {

/// How to make one file in a worker process.
struct Recipe {
  /// Holds everything that decides the file's bytes.
  std::string key;
  std::function<void(const std::filesystem::path& file)> write;
  std::optional<std::chrono::milliseconds> time_limit;
};

struct Product {
  Outcome outcome;
  std::string contents;  ///< If the outcome is ok.
};

/// Takes what it can from the cache, and makes the rest in parallel. Throws Error if the disk is full.
std::vector<Product> make_all(const std::vector<Recipe>& recipes, const Cache& cache,
                              const Progress& progress = {});

}  // namespace primfuse
