#include "aot/options.h"

#include <cstdlib>
#include <filesystem>
#include <sstream>

namespace primfuse {

Command c_compiler_command(const std::string& text) {
  std::error_code ignored;
  if (std::filesystem::is_regular_file(text, ignored)) return {text};
  Command words;
  std::istringstream stream(text);
  for (std::string word; stream >> word;) words.push_back(word);
  return words.empty() ? Command{"cc"} : words;
}

Command default_c_compiler() {
  const char* chosen = std::getenv("CC");
  return c_compiler_command(chosen ? chosen : "");
}

}  // namespace primfuse
