#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "decomp/arg.h"

/// A saved program as written, before its ops mean anything.
namespace primfuse::paddle {

/// Results count up from 1, and the arguments of blocks down from -1.
using ValueId = int64_t;
/// Stands for an optional operand that is left out.
inline constexpr ValueId absent = 0;

struct Value {
  enum class Kind { tensor, list, other };

  ValueId id = absent;
  Kind kind = Kind::other;
  std::string type_name;       ///< Of a tensor's elements, or of whatever else it is.
  std::optional<DType> dtype;  ///< Empty for one that primfuse lacks.
  Ints dims;                   ///< Negative where dynamic.
  std::vector<Value> items;    ///< Of a list.
};

struct Block;

struct Op {
  std::string name;  ///< Without its dialect, unless that is `builtin.`.
  std::vector<ValueId> operands;
  std::vector<Value> results;
  /// Integers are i64 and reals f64, whatever their width in the file.
  std::vector<Arg> attributes;
  std::vector<Block> blocks;  ///< One for each region.
  /// The name under which the .pdiparams file holds the op's result, if it does.
  std::optional<std::string> parameter;
  bool is_paddles_own = false;  ///< Of the dialect pd_op, and so no custom op.

  const ArgValue* attribute(std::string_view label) const;
  /// Throws Error unless the attribute is there, and is text.
  const std::string& text(std::string_view label) const;
  /// `conv2d (%12 in "/Net/Conv2D/")`
  std::string describe() const;
};

struct Block {
  std::vector<Value> arguments;
  std::vector<Op> ops;
};

/// The program's main block. Throws Error if the file is no such program, or is of a newer format.
Block read_program(const std::filesystem::path& path);

}  // namespace primfuse::paddle
