// Builds a graph from the calls of a Python function. Each call means what it does in .pf.

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "decomp/subscript.h"
#include "frontends/text/builtins.h"
#include "frontends/text/calls.h"
#include "frontends/text/funcs.h"
#include "frontends/text/parser.h"
#include "frontends/text/parts.h"
#include "frontends/text/text.h"
#include "ir/prim.h"
#include "ir/regions.h"
#include "python/native/module.h"

namespace primfuse::python {
namespace {

using text::Value;

/// A kernel's body, a branch or a loop's body, while it is traced.
struct Scope {
  const Graph* graph;
};

/// A value in Python's hands, which may keep it for longer than it means anything.
struct Handle {
  std::weak_ptr<const Scope> scope;
  Value value;
};

DType dtype_called(const std::string& name) {
  const std::optional<DType> dtype = dtype_named(name);
  if (!dtype) fail("no dtype is called {}", quoted_text(name));
  return *dtype;
}

Scalar integer_of(nb::handle number) {
  if (int64_t value = 0; nb::try_cast(number, value)) return Scalar::integer(value);
  if (uint64_t value = 0; nb::try_cast(number, value))
    return Scalar::integer(static_cast<int64_t>(value), DType::u64);
  fail("{} does not fit in 64 bits", nb::repr(number).c_str());
}

text::Func func_with(const std::string& signature, const std::string& origin) {
  text::Func func = text::parse_module(fmt::format("func {} -> (y) {{}}", signature), origin).funcs.back();
  func.results.clear();
  return func;
}

class Trace {
 public:
  Trace(const std::string& signature, const std::string& origin)
      : func_(func_with(signature, origin)), graph_(text::func_as_graph(func_, {}, standard_rules())) {}

  nb::list parameters() {
    nb::list all;
    auto input = graph_.inputs().begin();
    for (const text::Parameter& parameter : func_.parameters) {
      const bool is_dim = parameter.kind == text::Parameter::Kind::dim;
      all.append(
          object_of(is_dim ? Value(graph_.dim(parameter.name.local)) : Value(Tensor(graph_, input++->node))));
    }
    return all;
  }

  nb::object constant(const std::string& dtype, const Ints& shape, const nb::bytes& elements) {
    Array array(dtype_called(dtype), shape);
    invariant(array.bytes().size() == elements.size(), "an array has as many bytes as its type says");
    std::copy_n(static_cast<const std::byte*>(elements.data()), elements.size(), array.bytes().begin());
    return object_of({prim::constant(graph_, array)});
  }

  nb::list call(const std::string& origin, const std::string& op, const nb::list& labelled,
                bool is_operator) {
    return graph_.with_origin(fmt::format("{}: {}", origin, op), [&] {
      const Rule* rule = text::find_op(standard_rules(), op);
      std::vector<text::NamedValue> arguments;
      for (const nb::handle pair : labelled) {
        const auto label = nb::cast<std::string>(pair[0]);
        const bool is_dtype = text::parameter_type(rule, label, arguments.size()).starts_with("dtype");
        arguments.push_back({label, is_dtype && nb::isinstance<nb::str>(pair[1])
                                        ? Value(dtype_called(nb::cast<std::string>(pair[1])))
                                        : value_of(pair[1])});
      }
      nb::list results;
      for (const Value& result : text::call_op(graph_, standard_rules(), op, arguments, is_operator))
        results.append(object_of(result));
      return results;
    });
  }

  nb::object part(const std::string& origin, nb::handle whole, const nb::list& items) {
    return graph_.with_origin(
        origin, [&] { return object_of(text::part_of(graph_, value_of(whole), subscripts(items))); });
  }

  nb::object assigned(const std::string& origin, nb::handle whole, const nb::list& items, nb::handle values) {
    return graph_.with_origin(origin, [&] {
      return object_of({text::with_part(tensor_of(whole), subscripts(items), value_of(values))});
    });
  }

  nb::list branch(const std::string& origin, nb::handle condition, const nb::callable& then,
                  const nb::callable& otherwise) {
    return objects_of(graph_.with_origin(origin, [&] {
      return if_else(
          tensor_of(condition), [&] { return run_block(then, {}); },
          [&] { return run_block(otherwise, {}); });
    }));
  }

  nb::list repeat(const std::string& origin, const nb::callable& body, nb::handle count,
                  const nb::list& carried, const nb::list& sliced, std::optional<int> condition,
                  bool reversed) {
    return objects_of(graph_.with_origin(origin, [&] {
      const auto trips = glue::unpack<std::optional<Dim>>(graph_, {"the count", value_of(count).held});
      if (condition && (*condition < 0 || *condition >= std::ssize(carried)))
        fail("the condition must be the position of a carried value, got {}", *condition);
      return loop(graph_, {trips, condition, reversed}, tensors_of(carried), tensors_of(sliced),
                  [&](const Iteration& at) {
                    return run_block(body, concatenated(concatenated({at.index}, at.carried), at.slices));
                  });
    }));
  }

  std::string dtype(nb::handle x) {
    const Value value = value_of(x);
    return std::string(to_text(value.is_untyped() ? value.own_dtype() : tensor_of(x).dtype()));
  }

  nb::list shape(nb::handle x) {
    nb::list extents;
    for (const Dim& extent : tensor_of(x).shape()) extents.append(object_of({extent}));
    return extents;
  }

  std::string describe(nb::handle x) const { return to_text(value_of(x).held); }
  std::optional<bool> truth(nb::handle x) { return known_truth(tensor_of(x)); }

  void output(const std::string& name, nb::handle x) { graph_.output(name, tensor_of(x)); }
  std::string text(const std::filesystem::path& folder) const {
    return print_text(graph_, {.folder = folder});
  }

 private:
  Value value_of(nb::handle object) const {
    if (object.is_none()) return {};
    if (nb::isinstance<nb::bool_>(object)) return {nb::cast<bool>(object)};
    if (nb::isinstance<nb::int_>(object)) return {integer_of(object)};
    if (nb::isinstance<nb::float_>(object)) return {nb::cast<double>(object)};
    if (nb::isinstance<nb::str>(object)) return {nb::cast<std::string>(object)};
    if (nb::isinstance<nb::list>(object)) {
      std::vector<Value> items;
      for (const nb::handle item : object) items.push_back(value_of(item));
      return Value::list(std::move(items));
    }
    if (!nb::isinstance<Handle>(object)) fail("cannot take a {}", nb::inst_name(object).c_str());
    const auto& handle = nb::cast<const Handle&>(object);
    const auto scope = handle.scope.lock();
    if (!scope || scope->graph != &graph_)
      fail("a tensor is used outside the kernel, branch or loop that made it");
    return handle.value;
  }

  Tensor tensor_of(nb::handle object) { return text::as_tensor(graph_, "the value", value_of(object)); }

  Tensors tensors_of(nb::handle list) {
    Tensors all;
    for (const nb::handle item : list) all.push_back(tensor_of(item));
    return all;
  }

  /// An extent that is known is a Python int.
  nb::object object_of(const Value& value) const {
    if (value.held.as<ArgValue::None>()) return nb::none();
    const auto* number = value.held.as<Scalar>();
    if (number && number->dtype() == DType::i64 && value.truncation.empty())
      return nb::int_(number->as_integer());
    return nb::cast(Handle{scopes_.back(), value});
  }

  nb::list objects_of(const Tensors& tensors) const {
    nb::list all;
    for (const Tensor& x : tensors) all.append(object_of({x}));
    return all;
  }

  std::vector<Subscript> subscripts(const nb::list& items) {
    std::vector<Subscript> all;
    for (const nb::handle item : items) {
      if (nb::isinstance<nb::slice>(item)) {
        all.emplace_back(text::as_span(graph_, value_of(item.attr("start")), value_of(item.attr("stop")),
                                       value_of(item.attr("step"))));
      } else {
        all.push_back(item.is(nb::ellipsis()) ? ellipsis : text::as_index(graph_, value_of(item)));
      }
    }
    return all;
  }

  Tensors run_block(const nb::callable& block, const Tensors& arguments) {
    scopes_.push_back(std::make_shared<const Scope>(&graph_));
    const auto leave = [](Trace* trace) { trace->scopes_.pop_back(); };
    const std::unique_ptr<Trace, decltype(leave)> entered(this);
    return tensors_of(block(*objects_of(arguments)));
  }

  text::Func func_;
  Graph graph_;
  std::vector<std::shared_ptr<const Scope>> scopes_ = {std::make_shared<const Scope>(&graph_)};
};

}  // namespace

void bind_trace(nb::module_& module) {
  const nb::class_<Handle> handle(module, "Handle");
  nb::class_<Trace>(module, "Trace")
      .def(nb::init<const std::string&, const std::string&>())
      .def("parameters", &Trace::parameters)
      .def("constant", &Trace::constant)
      .def("call", &Trace::call)
      .def("part", &Trace::part)
      .def("assigned", &Trace::assigned)
      .def("branch", &Trace::branch)
      .def("repeat", &Trace::repeat, nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg(),
           nb::arg().none(), nb::arg())
      .def("dtype", &Trace::dtype)
      .def("shape", &Trace::shape)
      .def("describe", &Trace::describe)
      .def("truth", &Trace::truth)
      .def("output", &Trace::output)
      .def("text", &Trace::text);
}

}  // namespace primfuse::python
