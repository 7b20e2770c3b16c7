#include "schedules/gpu/thread.h"

#include <ranges>

namespace primfuse::gpu {
namespace {

using Halide::cast;
using Halide::reinterpret;
using Halide::Type;
using Halide::UInt;

const char* const shared_name = "shared";

std::string thread_name() { return "grid" + ir::gpu_thread_name(0); }
std::string block_name() { return "grid" + ir::gpu_block_name(0); }

Type stored_type(Type type) { return type.is_bool() ? UInt(8) : type; }
Expr to_stored(const Expr& value) { return cast(stored_type(value.type()), value); }
Expr from_stored(Type type, const Expr& value) { return type.is_bool() ? value != 0 : value; }

/// The value's bits, in the low ones of a `word`.
Expr to_word(Type word, const Expr& value) {
  return cast(word, reinterpret(UInt(stored_type(value.type()).bits()), to_stored(value)));
}

Expr from_word(Type type, const Expr& word) {
  return from_stored(type, reinterpret(stored_type(type), cast(UInt(stored_type(type).bits()), word)));
}

/// One access as Halide sees it: four 32-bit words, which its CUDA back end joins, or one unsigned integer.
struct WideAccess {
  WideAccess(const Memory& memory, const Expr& chunk, int lanes) : bits(stored_type(memory.type).bits()) {
    const bool widest = bits * lanes == 8 * widest_access;
    type = widest ? UInt(32, 4) : UInt(bits * lanes);
    index = widest ? ir::Ramp::make(chunk * 4, 1, 4) : chunk;
    if (widest) alignment = ir::ModulusRemainder(4, 0);
  }

  int word_of(int lane) const { return lane * bits / type.bits(); }
  Expr shift_of(int lane) const { return ir::make_const(type.element_of(), lane * bits % type.bits()); }

  int bits;
  Type type;
  Expr index;
  ir::ModulusRemainder alignment;
};

Expr access_of(const Memory& memory, const Expr& number, int lanes) {
  return cast<int32_t>(number) + memory.first / lanes;
}

Expr element_of(const Memory& memory, const Expr& index) {
  return memory.first == 0 ? cast<int32_t>(index) : cast<int32_t>(index) + memory.first;
}

}  // namespace

Expr quotient(const Expr& a, const Expr& b) {
  return ir::is_const_one(b) ? as_index(a) : Halide::div_round_to_zero(as_index(a), as_index(b));
}

Expr remainder(const Expr& a, const Expr& b) { return Halide::mod_round_to_zero(as_index(a), as_index(b)); }

Expr Thread::index() { return as_index(ir::Variable::make(Halide::Int(32), thread_name())); }
Expr Thread::block() { return as_index(ir::Variable::make(Halide::Int(32), block_name())); }

Expr Thread::let(const Expr& value) {
  if (value.as<ir::Variable>()) return value;
  const std::string name = fresh_name();
  const Expr shared_parts = ir::strictify_float(ir::common_subexpression_elimination(value));
  scopes_.back().heads.emplace_back(
      [=](const Stmt& rest) { return rest.defined() ? ir::LetStmt::make(name, shared_parts, rest) : rest; });
  return ir::Variable::make(value.type(), name);
}

bool Thread::is_open(int scope) const { return std::ranges::count(scopes_, scope, &Scope::id) != 0; }

void Thread::append(const Stmt& statement) {
  if (!statement.defined()) return;
  scopes_.back().heads.emplace_back(
      [=](const Stmt& rest) { return rest.defined() ? ir::Block::make(statement, rest) : statement; });
}

Memory Thread::variable(const Expr& initial) {
  const Memory memory{fresh_name(), initial.type()};
  scopes_.back().heads.emplace_back([=](const Stmt& rest) {
    return ir::Allocate::make(memory.name, stored_type(memory.type), Halide::MemoryType::Register, {1},
                              ir::const_true(), ir::Block::make(rest, ir::Free::make(memory.name)));
  });
  store(memory, 0, initial);
  return memory;
}

Memory Thread::shared(Type type, int count) {
  const int bytes = stored_type(type).bytes();
  const Memory memory{shared_name, type, shared_in_use_ / bytes};
  shared_in_use_ += (count * bytes + widest_access - 1) / widest_access * widest_access;
  shared_bytes_ = std::max(shared_bytes_, shared_in_use_);
  return memory;
}

Expr Thread::load(const Memory& memory, const Expr& index) {
  const Expr stored = let(ir::Load::make(stored_type(memory.type), memory.name, element_of(memory, index), {},
                                         {}, ir::const_true(), {}));
  return let(from_stored(memory.type, stored));
}

void Thread::store(const Memory& memory, const Expr& index, const Expr& value) {
  append(ir::Store::make(memory.name, let(to_stored(value)), element_of(memory, index), {}, ir::const_true(),
                         {}));
}

Exprs Thread::load_lanes(const Memory& memory, const Expr& number, int lanes) {
  if (lanes == 1) return {load(memory, number)};
  const WideAccess access(memory, let(access_of(memory, number, lanes)), lanes);
  const Expr words = let(ir::Load::make(access.type, memory.name, access.index, {}, {},
                                        ir::const_true(access.type.lanes()), access.alignment));
  Exprs values;
  for (int lane = 0; lane < lanes; ++lane) {
    const Expr word =
        access.type.is_scalar() ? words : ir::Shuffle::make_extract_element(words, access.word_of(lane));
    values.push_back(let(from_word(memory.type, word >> access.shift_of(lane))));
  }
  return values;
}

void Thread::store_lanes(const Memory& memory, const Expr& number, const Exprs& values) {
  const auto lanes = static_cast<int>(values.size());
  if (lanes == 1) return store(memory, number, values[0]);
  const WideAccess access(memory, let(access_of(memory, number, lanes)), lanes);
  Exprs words(access.type.lanes());
  for (int lane = 0; lane < lanes; ++lane) {
    Expr& word = words[access.word_of(lane)];
    const Expr part = to_word(access.type.element_of(), values[lane]) << access.shift_of(lane);
    word = let(word.defined() ? word | part : part);
  }
  append(ir::Store::make(memory.name, ir::Shuffle::make_concat(words), access.index, {},
                         ir::const_true(access.type.lanes()), access.alignment));
}

Expr Thread::address_of(const Memory& memory, const Expr& index) {
  const Expr element = as_index(element_of(memory, index));
  const int bytes = stored_type(memory.type).bytes();
  if (memory.name == shared_name) return element * bytes;
  return reinterpret<uint64_t>(pointer_named(memory.name)) + cast<uint64_t>(element) * bytes;
}

void Thread::run(const ptx::Instruction& instruction, const Exprs& operands) {
  append(run_extern(instruction.name, operands));
}

Expr Thread::computed(const ptx::Instruction& instruction, const Exprs& operands) {
  return ir::Call::make(UInt(32), std::string(instruction.name), operands, ir::Call::PureExtern);
}

Exprs Thread::evaluate(const ptx::Instruction& instruction, const Exprs& operands) {
  run(instruction, operands);
  Exprs words;
  for (int i = 0; i < 4; ++i) words.push_back(let(call_extern(UInt(32), ptx::take_word.name, {i})));
  return words;
}

ir::Stmt Thread::close_scope() {
  Stmt rest;
  for (const auto& head : std::views::reverse(scopes_.back().heads)) rest = head(rest);
  scopes_.pop_back();
  return rest;
}

ir::Stmt Thread::within(const std::function<void()>& body) {
  scopes_.push_back({names_++});
  body();
  return close_scope();
}

void Thread::loop(const Expr& count, const std::function<void(const Expr&)>& body) {
  const std::string name = fresh_name();
  const Expr extent = let(cast<int32_t>(count));
  const int earlier = exchanges_;
  const Stmt each = within([&] {
    body(as_index(ir::Variable::make(Halide::Int(32), name)));
    // Otherwise the last exchange of a turn would share its place with the first of the next.
    if ((exchanges_ - earlier) % 2 != 0) barrier();
  });
  exchanges_ = earlier;
  if (each.defined())
    append(ir::For::make(name, 0, extent, ir::ForType::Serial, Halide::Partition::Never,
                         Halide::DeviceAPI::None, each));
}

void Thread::when(const Expr& condition, const std::function<void()>& body) {
  const Expr holds = let(condition);
  if (const Stmt then = within(body); then.defined()) append(ir::IfThenElse::make(holds, then));
}

void Thread::barrier() {
  const Expr fence(static_cast<int>(ir::CodeGen_GPU_Dev::MemoryFenceType::Shared));
  append(ir::Evaluate::make(
      ir::Call::make(Halide::Int(32), ir::Call::gpu_thread_barrier, {fence}, ir::Call::Intrinsic)));
}

Expr Thread::shuffle(const std::string& mode, const Expr& value, const Expr& source) {
  const auto word_from_other = [&](const Expr& word) {
    constexpr int whole_warp = -1;
    return let(call_extern(UInt(32), "llvm.nvvm.shfl.sync." + mode + ".i32",
                           {whole_warp, word, cast<int32_t>(source), warp_threads - 1}));
  };
  const Expr low = word_from_other(to_word(UInt(32), value));
  if (value.type().bits() <= 32) return let(from_word(value.type(), low));
  const Expr high = word_from_other(cast<uint32_t>(to_word(UInt(64), value) >> 32));
  return let(from_word(value.type(), cast<uint64_t>(high) << 32 | cast<uint64_t>(low)));
}

Memory Thread::publish(const Expr& value) {
  // A thread passes the barrier of the next exchange only once all have read this one, so two places suffice.
  const int place_bytes = threads_ * static_cast<int>(sizeof(uint64_t));
  if (!exchange_area_) exchange_area_ = shared(UInt(8), 2 * place_bytes).first;
  const int start = *exchange_area_ + exchanges_++ % 2 * place_bytes;
  const Memory all{shared_name, value.type(), start / stored_type(value.type()).bytes()};
  store(all, index(), value);
  barrier();
  return all;
}

Exprs Thread::gather(const Expr& value, int step, int count) {
  const Memory all = publish(value);
  const Expr first = let(index() & ~as_index(step * (count - 1)));
  Exprs values;
  for (int i = 0; i < count; ++i) values.push_back(load(all, first + i * step));
  return values;
}

Expr Thread::exchange(const Expr& value, int mask) {
  return mask < warp_threads ? shuffle("bfly", let(value), mask) : load(publish(value), index() ^ mask);
}

Expr Thread::from_lane(const Expr& value, const Expr& lane) { return shuffle("idx", let(value), lane); }

Grid Thread::finish(const Expr& blocks) && {
  constexpr auto api = Halide::DeviceAPI::CUDA;
  Stmt body = ir::For::make(thread_name(), 0, threads_, ir::ForType::GPUThread, Halide::Partition::Never, api,
                            close_scope());
  if (shared_bytes_ > 0)
    body = ir::Allocate::make(shared_name, UInt(8), Halide::MemoryType::GPUShared, {shared_bytes_},
                              ir::const_true(), body);
  const Expr count = cast<int32_t>(blocks);
  return {ir::For::make(block_name(), 0, count, ir::ForType::GPUBlock, Halide::Partition::Never, api, body),
          count, threads_, shared_bytes_};
}

}  // namespace primfuse::gpu
