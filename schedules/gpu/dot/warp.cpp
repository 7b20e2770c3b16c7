#include "schedules/gpu/dot/warp.h"

#include "generators/primitives.h"

namespace primfuse::gpu {
namespace {

using Parts = std::array<WarpProduct::Part, 2>;

Expr lane() { return Thread::index() % warp_threads; }

const ptx::Instruction& multiply_for(DType rows, DType columns) {
  if (is_half(rows)) return rows == DType::f16 ? ptx::multiply_f16 : ptx::multiply_bf16;
  return ptx::multiply_bytes[is_signed(rows)][is_signed(columns)];
}

/// The layouts are those of mma.m16n8k16 and ldmatrix in NVIDIA's PTX manual. Both operands are read in
/// squares of 16 lines and 32 bytes of depth, which are four matrices and give a thread four words. For
/// bytes, mma.m16n8k32 has those words in the same places. Only halves can be transposed as they are read.
class TensorCores : public WarpProduct {
 public:
  TensorCores(Thread& thread, const Parts& parts)
      : thread_(thread),
        matrix_depth_(widest_access / byte_size(parts[0].operand.dtype())),
        multiply_(multiply_for(parts[0].operand.dtype(), parts[1].operand.dtype())),
        pair_(parts[0].operand.dtype() == DType::f16 ? ptx::pair_of_f16 : ptx::pair_of_bf16),
        parts_(parts) {
    for (int side = 0; side < 2; ++side) {
      const Part& part = parts_[side];
      // The rows' matrices go down and then deeper. The columns' go deeper and then across.
      const Expr line = lane() / (side == 0 ? 8 : 16) % 2 * 8;
      const Expr depth = lane() / (side == 0 ? 16 : 8) % 2 * matrix_depth_;
      const Expr within = lane() % 8;
      const bool along_depth = part.operand.runs_along_depth();
      places_[side] = part.operand.place(part.first_line + line + (along_depth ? within : 0),
                                         part.first_depth + depth + (along_depth ? 0 : within));
    }
  }

  int step_depth() const override { return 2 * matrix_depth_; }

  Lines lines(int side) const override {
    Lines own{parts_[side].first_line + (side == 0 ? lane() / 4 : lane() % 4 * 2)};
    for (int line = 0; line < parts_[side].lines; line += 8) {
      own.offsets.push_back(line);
      if (side == 1) own.offsets.push_back(line + 1);
    }
    return own;
  }

  Exprs read(int side, const Expr& stage, int depth) override {
    const StagedOperand& operand = parts_[side].operand;
    const Expr first = operand.in_stage(places_[side], stage);
    Exprs words;
    for (int line = 0; line < parts_[side].lines; line += square) {
      const auto [memory, index] = operand.moved(first, line, depth);
      words = concatenated(words, thread_.evaluate(operand.runs_along_depth() ? ptx::load_matrices
                                                                              : ptx::load_matrices_transposed,
                                                   {Thread::address_of(memory, index)}));
    }
    return words;
  }

  void accumulate(const Factors& factors, Exprs& sums) override {
    const auto& [rows, columns] = factors;
    const size_t width = columns.size();  // A thread has as many columns as it has words of them.
    for (size_t row = 0; row < rows.size(); row += 4) {
      for (size_t column = 0; column < width; column += 2) {
        const size_t first = row / 2 * width + column;
        const size_t own[] = {first, first + 1, first + width, first + width + 1};
        Exprs operands = {rows[row],     rows[row + 1],   rows[row + 2],
                          rows[row + 3], columns[column], columns[column + 1]};
        for (const size_t sum : own) operands.push_back(sums[sum]);
        const Exprs words = thread_.evaluate(multiply_, operands);
        for (size_t i = 0; i < 4; ++i)
          sums[own[i]] = thread_.let(Halide::reinterpret(sums[own[i]].type(), words[i]));
      }
    }
  }

  std::vector<int> row_partners() const override { return {1, 2}; }

  Exprs as_rows(const Exprs& values, int depth) override {
    const int width = parts_[1].lines / 4;
    Exprs words;
    for (int word = 0; word < parts_[0].lines / 4; ++word) {
      const int first = (word / 4 * 2 + word % 2) * width + depth / 4 + word / 2 % 2 * 2;
      words.push_back(thread_.let(Thread::computed(pair_, {values[first], values[first + 1]})));
    }
    return words;
  }

 private:
  static constexpr int square = 16;

  Thread& thread_;
  int matrix_depth_;
  ptx::Instruction multiply_, pair_;
  Parts parts_;
  std::array<Expr, 2> places_;
};

/// The threads stand in 4 rows and 8 columns. Each reads quads: four depths of a line, or four neighbouring
/// lines, whichever lie side by side.
class MultiplyAdds : public WarpProduct {
 public:
  MultiplyAdds(Thread& thread, const Parts& parts) : thread_(thread), parts_(parts) {
    for (int side = 0; side < 2; ++side)
      places_[side] = parts_[side].operand.place(own_lines(side).first, parts_[side].first_depth);
  }

  int step_depth() const override { return quad; }
  Lines lines(int side) const override { return own_lines(side); }

  /// Gives the depths of each line in turn.
  Exprs read(int side, const Expr& stage, int depth) override {
    const StagedOperand& operand = parts_[side].operand;
    const Expr first = operand.in_stage(places_[side], stage);
    const std::vector<int> offsets = own_lines(side).offsets;
    const bool along_depth = operand.runs_along_depth();
    const int apart = along_depth ? 1 : quad;
    Exprs values(offsets.size() * quad);
    for (int i = 0; i < std::ssize(values); ++i) {
      if (values[i].defined()) continue;
      const auto [memory, index] = operand.moved(first, offsets[i / quad], depth + i % quad);
      const int lanes = memory.type.bytes() * quad == widest_access ? quad : 1;
      const Exprs neighbours = thread_.load_lanes(memory, index / lanes, lanes);
      for (int next = 0; next < std::ssize(neighbours); ++next) values[i + next * apart] = neighbours[next];
    }
    return values;
  }

  void accumulate(const Factors& factors, Exprs& sums) override {
    const auto& [rows, columns] = factors;
    const size_t width = columns.size() / quad;
    for (size_t depth = 0; depth < quad; ++depth) {
      for (size_t i = 0; i < sums.size(); ++i) {
        const Exprs term = {rows[i / width * quad + depth], columns[i % width * quad + depth]};
        sums[i] = thread_.let(generators::accumulated(ScalarOp::add, sums[i], term, thread_.target()));
      }
    }
  }

  std::vector<int> row_partners() const override { return {2, 4, 8}; }

  Exprs as_rows(const Exprs& values, int depth) override {
    const int width = parts_[1].lines / 8;
    Exprs rows;
    for (int row = 0; row < std::ssize(values) / width; ++row) {
      for (int column = depth; column < depth + quad; ++column) {
        const int index = column / (8 * together(1)) * together(1) + column % together(1);
        const Expr owner = lane() % 2 + lane() / 16 * 16 + column / together(1) % 8 * 2;
        rows.push_back(thread_.from_lane(values[row * width + index], owner));
      }
    }
    return rows;
  }

 private:
  static constexpr int quad = 4;

  /// A thread's lines come in runs of so many.
  int together(int side) const { return parts_[side].operand.runs_along_depth() ? 1 : quad; }

  Lines own_lines(int side) const {
    const Part& part = parts_[side];
    const int threads = side == 0 ? 4 : 8;
    // Shared memory serves half a warp at once, where threads one or two apart read the same quad.
    const Expr own = side == 0 ? lane() % 2 + lane() / 16 * 2 : lane() / 2 % 8;
    const int run = together(side);
    Lines lines{part.first_line + own * run};
    for (int i = 0; i < part.lines / threads; ++i) lines.offsets.push_back(i / run * run * threads + i % run);
    return lines;
  }

  Thread& thread_;
  Parts parts_;
  std::array<Expr, 2> places_;
};

}  // namespace

std::unique_ptr<WarpProduct> WarpProduct::make(Thread& thread, DType sums, const Parts& parts) {
  if (suit_tensor_cores(parts[0].operand.dtype(), parts[1].operand.dtype(), sums))
    return std::make_unique<TensorCores>(thread, parts);
  return std::make_unique<MultiplyAdds>(thread, parts);
}

}  // namespace primfuse::gpu
