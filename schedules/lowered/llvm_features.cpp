// Halide offers VNNI only in targets that imply much more, and its wheel does not export LLVM. But it reads
// LLVM's features from a flag of the module, and it links bitcode, whose flags may override that one.

#include "schedules/lowered/llvm_features.h"

#include <fmt/format.h>

#include <functional>

namespace primfuse {
namespace {

/// With no abbreviations, and with values below 256. See https://llvm.org/docs/BitCodeFormat.html
class Bitstream {
 public:
  template <typename Values = std::initializer_list<unsigned>>
  void record(unsigned code, const Values& values) {
    fixed(unabbreviated_record, id_bits);
    variable(code, 6);
    variable(std::size(values), 6);
    for (const auto value : values) variable(static_cast<uint8_t>(value), 6);
  }

  void block(unsigned id, const std::function<void()>& contents) {
    fixed(enter_block, id_bits);
    variable(id, 8);
    variable(id_bits, 4);
    align();
    fixed(0, 32);  // For the length in words.
    const size_t start = bytes_.size();
    contents();
    fixed(end_block, id_bits);
    align();
    for (unsigned i = 0; i < 4; ++i) bytes_[start - 4 + i] = (bytes_.size() - start) / 4 >> 8 * i;
  }

  const std::vector<uint8_t>& bytes() const { return bytes_; }

 private:
  static constexpr unsigned id_bits = 2, end_block = 0, enter_block = 1, unabbreviated_record = 3;

  void fixed(unsigned value, unsigned width) {
    for (unsigned i = 0; i < width; ++i, ++bits_) {
      if (bits_ % 8 == 0) bytes_.push_back(0);
      bytes_.back() |= (value >> i & 1U) << bits_ % 8;
    }
  }

  void variable(unsigned value, unsigned width) {
    const unsigned more = 1U << (width - 1);
    for (; value >= more; value /= more) fixed(value % more | more, width);
    fixed(value, width);
  }

  void align() { fixed(0, -bits_ % 32); }

  std::vector<uint8_t> bytes_{'B', 'C', 0xc0, 0xde};
  unsigned bits_ = 0;
};

/// !llvm.module.flags = !{!{i32 4, !"KEY", !"VALUE"}}, where 4 says to override.
/// It has no data layout, of which the linker only warns.
std::vector<uint8_t> module_with_flag(std::string_view key, std::string_view value) {
  constexpr unsigned module = 8, constants = 11, metadata = 15, types = 17;
  Bitstream out;
  out.block(module, [&] {
    out.block(types, [&] {
      out.record(1, {1});   // There is one:
      out.record(7, {32});  // i32
    });
    out.block(constants, [&] {
      out.record(1, {0});      // Of that type:
      out.record(4, {2 * 4});  // 4, above a sign bit
    });
    out.block(metadata, [&] {
      out.record(2, {0, 0});     // !0 = i32 4
      out.record(1, key);        // !1
      out.record(1, value);      // !2
      out.record(3, {1, 2, 3});  // !3 = !{!0, !1, !2}
      out.record(4, std::string_view("llvm.module.flags"));
      out.record(10, {3});
    });
  });
  return out.bytes();
}

/// Never made. Deriving gives it pointers to the protected members.
struct CodeGenerator : ir::CodeGen_LLVM {
  static void extend(ir::CodeGen_LLVM& generator, std::string_view features,
                     const std::optional<LlvmIntrinsic>& intrinsic) {
    const std::string all = fmt::format("{},{}", (generator.*&CodeGenerator::mattrs)(), features);
    ir::add_bitcode_to_module(generator.*&CodeGenerator::context, *(generator.*&CodeGenerator::module),
                              module_with_flag("halide_mattrs", all.substr(all.starts_with(',') ? 1 : 0)),
                              "features");
    llvm::Function* (ir::CodeGen_LLVM::*declare)(const std::string&, const Halide::Type&, const std::string&,
                                                 std::vector<Halide::Type>, bool) =
        &CodeGenerator::declare_intrin_overload;
    if (intrinsic)
      (generator.*declare)(intrinsic->name, intrinsic->result, intrinsic->name, intrinsic->operands, false);
  }
};

/// Acts when the code generator reaches it. It is a leaf, so that mutators keep it.
struct Extension : ir::IntImm {
  std::string features;
  std::optional<LlvmIntrinsic> intrinsic;

  void accept(ir::IRVisitor* visitor) const override {
    if (auto* generator = dynamic_cast<ir::CodeGen_LLVM*>(visitor))
      CodeGenerator::extend(*generator, features, intrinsic);
    IntImm::accept(visitor);
  }
};

}  // namespace

ir::Stmt with_llvm_features(std::string_view features, const std::optional<LlvmIntrinsic>& intrinsic,
                            const ir::Stmt& body) {
  auto* leaf = new Extension;
  leaf->type = Halide::Int(32);
  leaf->value = 1;
  leaf->features = features;
  leaf->intrinsic = intrinsic;
  const Expr visit =
      ir::Call::make(leaf->type, ir::Call::return_second, {Expr(leaf), 0}, ir::Call::Intrinsic);
  return ir::Block::make(ir::Evaluate::make(visit), body);
}

}  // namespace primfuse
