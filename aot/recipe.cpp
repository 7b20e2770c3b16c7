#include "aot/recipe.h"

#include "aot/temporary_folder.h"
#include "frontends/files.h"

namespace primfuse {

std::vector<Product> make_all(const std::vector<Recipe>& recipes, const Cache& cache) {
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

  std::vector<Outcome> outcomes = run_processes(processes);
  for (size_t n = 0; n < missing.size(); ++n) {
    const size_t i = missing[n];
    products[i].outcome = std::move(outcomes[n]);
    if (!products[i].outcome.ok()) continue;
    products[i].contents = read_file(file_of(i));
    cache.store(recipes[i].key, products[i].contents);
  }
  return products;
}

}  // namespace primfuse
