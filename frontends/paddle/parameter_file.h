#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "frontends/files.h"
#include "frontends/paddle/program_file.h"

namespace primfuse::paddle {

/// A .pdiparams file. It has no names: its records are the program's parameters, in the order of their names.
class ParameterFile {
 public:
  /// Throws Error, naming the parameter, if the file is missing or short or does not match the program.
  ParameterFile(const std::filesystem::path& path, const Block& program);

  /// A program without parameters needs no file.
  bool is_needed() const { return file_.has_value(); }
  Array read(const std::string& name);

 private:
  struct Record {
    DType dtype;
    Ints shape;
    int64_t offset;
    std::optional<Array> array;
  };

  std::optional<InputFile> file_;
  std::map<std::string, Record> records_;
};

}  // namespace primfuse::paddle
