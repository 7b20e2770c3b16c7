#pragma once

#include <gmock/gmock.h>

#include "tests/targets/ptx/executor.h"

namespace ptx {

/// An entry around a body. The body finds its thread's number in %t, the address of `words` in %words, and
/// the addresses of the thread's own word in %mine and, in shared memory, in %slot. What it leaves in %r0 is
/// stored to the thread's word.
struct SmallKernel {
  std::string body;
  uint32_t threads = 32, shared_bytes = 1024;
  std::string directives, definitions;
  /// Word i starts as i.
  std::vector<uint32_t> words = counting(1024);
  Counters counters;

  static std::vector<uint32_t> counting(uint32_t count) {
    std::vector<uint32_t> values;
    for (uint32_t i = 0; i < count; ++i) values.push_back(i);
    return values;
  }

  std::string text() const {
    return ".version 8.0\n.target sm_80\n.address_size 64\n.extern .shared .align 16 .b8 shared[];\n" +
           definitions + ".visible .entry small(.param .u64 .ptr .global .align 1 words) " + directives +
           R"( {
      .reg .pred %p<4>; .reg .b16 %h<4>; .reg .b32 %r<16>, %t, %slot; .reg .b64 %d<4>, %words, %mine;
      ld.param.u64 %words, [words]; mov.u32 %t, %tid.x; mad.wide.u32 %mine, %t, 4, %words;
      mov.u32 %slot, shared; mad.lo.u32 %slot, %t, 4, %slot; mov.u32 %r0, 0;
      )" + body +
           "\nst.global.u32 [%mine], %r0; ret; }";
  }

  void launch(const Entry& entry) {
    const auto address = reinterpret_cast<uint64_t>(words.data());
    const void* const arguments[] = {&address};
    counters = ptx::launch(entry, {.threads = {threads, 1, 1}, .shared_bytes = shared_bytes}, arguments,
                           {{address, 4 * words.size()}});
  }

  SmallKernel& run() {
    launch(*Module(text()).find("small"));
    return *this;
  }

  /// Empty if it breaks no rule.
  std::string fault() {
    try {
      run();
    } catch (const Fault& fault) {
      return fault.what();
    }
    return "";
  }
};

}  // namespace ptx
