// Stands in for libFuzzer where there is none: `-runs=N -seed=S FOLDER` tries the folder's files, and then N
// blind mutations of them. The input that fails is left in last-input.

#include <algorithm>
#include <random>
#include <set>

#include "frontends/files.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);

namespace {

std::string mutated(std::string bytes, const std::string& other, std::mt19937& random) {
  const size_t at = random() % (bytes.size() + 1);
  const size_t length = 1 + random() % 8;
  switch (random() % 5) {
    case 0: return bytes.replace(at, 1, 1, static_cast<char>(random()));
    case 1: return bytes.replace(at, 1, 1, "0129-\x01\x7f\xff"[length - 1]);
    case 2: return bytes.erase(at, length);
    case 3: return bytes.insert(at, other.substr(random() % (other.size() + 1), length));
    default: return bytes.substr(0, at) + other.substr(std::min(at, other.size()));
  }
}

void try_input(const std::string& bytes) {
  primfuse::write_file("last-input", bytes);
  LLVMFuzzerTestOneInput(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
}

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  unsigned long runs = 0;
  std::mt19937 random;
  std::set<std::filesystem::path> files;
  for (const std::string& argument : std::vector<std::string>(argv + 1, argv + argc)) {
    if (argument.starts_with("-runs=")) runs = std::stoul(argument.substr(6));
    if (argument.starts_with("-seed=")) random.seed(std::stoul(argument.substr(6)));
    if (!argument.starts_with('-')) files.insert(std::filesystem::directory_iterator(argument), {});
  }
  std::vector<std::string> seeds;
  for (const std::filesystem::path& file : files) try_input(seeds.emplace_back(primfuse::read_file(file)));
  for (unsigned long run = 0; run < runs; ++run) {
    const std::string& seed = seeds.at(random() % seeds.size());
    try_input(mutated(seed, seeds[random() % seeds.size()], random));
  }
}
