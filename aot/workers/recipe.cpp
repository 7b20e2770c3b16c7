#include "aot/workers/recipe.h"

#include <cstring>

#include "aot/workers/temporary_folder.h"
#include "frontends/files.h"
#include "ir/error.h"

namespace primfuse {
namespace {

void check_for_a_full_disk(const Outcome& failure, const std::filesystem::path& folder) {
  for (const int error : {ENOSPC, EDQUOT, EFBIG}) {
    if (failure.output.find(std::strerror(error)) != std::string::npos)
      fail("cannot write in {}: {}; TMPDIR names another place", folder.string(), std::strerror(error));
  }
}

}  // namespace

std::vector<Product> make_all(const std::vector<Recipe>& recipes, const Cache& cache,
                              const Progress& progress) {
  const TemporaryFolder folder;
  const auto file_of = [&](size_t recipe) { return folder / std::to_string(recipe); };

  std::vector<Product> products(recipes.size());
  std::vector<size_t> missing;
  std::vector<Process> processes;
  for (size_t i = 0; i < recipes.size(); ++i) {
    if (auto contents = cache.find(recipes[i].key)) {
      products[i].contents = std::move(*contents);
      continue;
    }
    missing.push_back(i);
    processes.push_back({[&, i] { recipes[i].write(file_of(i)); }, recipes[i].time_limit});
  }

  std::vector<Outcome> outcomes = run_processes(processes, progress);
  for (size_t n = 0; n < missing.size(); ++n) {
    const size_t i = missing[n];
    products[i].outcome = std::move(outcomes[n]);
    if (!products[i].outcome.ok()) {
      check_for_a_full_disk(products[i].outcome, folder.path().parent_path());
      continue;
    }
    products[i].contents = read_file(file_of(i));
    cache.store(recipes[i].key, products[i].contents);
  }
  return products;
}

}  // namespace primfuse
