#include "aot/options.h"

#include <cstdlib>
#include <filesystem>
#include <sstream>

#include "machine/target_machine.h"

namespace primfuse {

Command command_of(const std::string& text) {
  std::error_code ignored;
  if (std::filesystem::is_regular_file(text, ignored)) return {text};
  Command words;
  std::istringstream stream(text);
  for (std::string word; stream >> word;) words.push_back(word);
  return words;
}

Command default_c_compiler(Target target) {
  const char* variable = std::getenv("CC");
  if (Command chosen = command_of(variable ? variable : ""); !chosen.empty()) return chosen;
  const Platform& platform = describe(target).platform;
  return platform == describe(Target::host).platform ? Command{"cc"}
                                                     : command_of(std::string(platform.compiler));
}

}  // namespace primfuse
