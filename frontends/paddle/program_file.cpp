#include "frontends/paddle/program_file.h"

#include <algorithm>
#include <limits>
#include <nlohmann/json.hpp>

#include "frontends/files.h"
#include "frontends/paddle/paddle.h"

namespace primfuse::paddle {
namespace {

using nlohmann::json;

/// Each level of loops is imported twice.
constexpr int max_nesting = 10;

struct ElementType {
  std::string_view in_types, in_attributes;
  DType dtype;
};

constexpr ElementType element_types[] = {
    {"bool", "bool", DType::boolean}, {"i8", "int8", DType::i8},      {"i16", "int16", DType::i16},
    {"i32", "int32", DType::i32},     {"i64", "int64", DType::i64},   {"index", "int64", DType::i64},
    {"ui8", "uint8", DType::u8},      {"f16", "float16", DType::f16}, {"bf16", "bfloat16", DType::bf16},
    {"f32", "float32", DType::f32},   {"f64", "float64", DType::f64},
};

/// `0.t_f32` is `f32`, and `1.relu` is `relu`.
std::string tag_of(const json& tagged, std::string_view prefix = "") {
  const auto& tag = tagged.at("#").get_ref<const std::string&>();
  const std::string name = tag.substr(tag.find('.') + 1);
  return name.starts_with(prefix) ? name.substr(prefix.size()) : name;
}

int deeper(int depth) {
  if (depth == max_nesting) fail("regions, lists and types may nest {} deep", max_nesting);
  return depth + 1;
}

const json::array_t& list_at(const json& object, const char* key) {
  static const json::array_t nothing;
  return object.contains(key) && !object.at(key).is_null() ? object.at(key).get_ref<const json::array_t&>()
                                                           : nothing;
}

Value read_type(const json& type, int depth) {
  Value value;
  value.type_name = tag_of(type, "t_");
  if (value.type_name == "vec") {
    value.kind = Value::Kind::list;
    for (const json& item : list_at(type, "D")) value.items.push_back(read_type(item, deeper(depth)));
  } else if (value.type_name == "dtensor") {
    value.kind = Value::Kind::tensor;
    value.type_name = tag_of(type.at("D").at(0), "t_");
    value.dims = type.at("D").at(1).get<Ints>();
    const auto* known = std::ranges::find(element_types, value.type_name, &ElementType::in_types);
    if (known != std::end(element_types)) value.dtype = known->dtype;
  }
  return value;
}

Value read_value(const json& value, const char* id_key) {
  Value result = read_type(value.at("TT"), 0);
  result.id = value.at(id_key).get<ValueId>();
  return result;
}

/// NaN and the infinities are words.
ArgValue read_number(const json& number, bool real) {
  if (number.is_boolean()) return number.get<bool>();
  if (number.is_number_integer() && !real) return number.get<int64_t>();
  if (number.is_number()) return number.get<double>();
  constexpr double infinity = std::numeric_limits<double>::infinity();
  if (number == "NaN") return std::numeric_limits<double>::quiet_NaN();
  if (number == "INF" || number == "-INF") return number == "INF" ? infinity : -infinity;
  fail("needs a number, got a JSON {}", number.type_name());
}

/// A dtype that primfuse lacks stays text, which the op that takes it then rejects.
ArgValue read_dtype(const std::string& name) {
  const auto* known = std::ranges::find(element_types, name, &ElementType::in_attributes);
  if (known != std::end(element_types)) return known->dtype;
  return name.starts_with("undefined") || name.starts_with("Undefined") ? ArgValue() : ArgValue(name);
}

/// Kinds that no op of ours takes, such as places, give None.
ArgValue read_attribute(const json& attribute, int depth) {
  const std::string kind = tag_of(attribute, "a_");
  const bool real = kind == "f32" || kind == "f64";
  if (real || kind == "bool" || kind == "i32" || kind == "i64" || kind == "index")
    return read_number(attribute.at(attribute.contains("VD") ? "VD" : "D"), real);
  if (kind == "str" || kind == "layout") return attribute.at("D").get<std::string>();
  if (kind == "intarray") return attribute.at("D").get<Ints>();
  if (kind == "dtype") return read_dtype(attribute.at("D").get<std::string>());
  if (kind == "scalar") {
    const auto dtype = attribute.at("D").at(0).get<std::string>();
    if (dtype.starts_with("complex")) return dtype;
    return read_number(attribute.at("D").at(1), dtype.find("float") != std::string::npos);
  }
  if (kind != "array") return {};
  ArgValue::List items;
  for (const json& item : list_at(attribute, "D")) items.push_back(read_attribute(item, deeper(depth)));
  return items;
}

/// Without the name of the exception, which leads it in brackets.
std::string_view message_of(const json::exception& error) {
  const std::string_view text = error.what();
  return text.substr(text.find("] ") == std::string_view::npos ? 0 : text.find("] ") + 2);
}

bool is_persistable(const json& op) {
  const auto says_so = [](const json& attribute) {
    if (attribute.at("N") != "persistable") return false;
    const json& flags = attribute.at("AT").at("D");
    return flags.is_array() && !flags.empty() && flags[0].at("D") == true;
  };
  return std::ranges::any_of(list_at(op, "OA"), says_so) || std::ranges::any_of(list_at(op, "A"), says_so);
}

Block read_region(const json& region, int depth);

Op read_op(const json& source, int depth) {
  if (source.at("#") == "p") {
    Op op{.name = "parameter", .results = {read_value(source.at("O"), "%")}};
    // The first flag is `persistable`. Without it, the parameter has no record in the .pdiparams file.
    const json& flags = list_at(source, "OA");
    const auto name = source.at("A").at(3).get<std::string>();
    if (flags.empty() ? !name.ends_with("__non_persistable") : flags[0] != 0) op.parameter = name;
    return op;
  }
  const bool is_builtin = source.at("#").get_ref<const std::string&>().starts_with("0.");
  Op op{(is_builtin ? "builtin." : "") + tag_of(source)};
  op.is_paddles_own = source.at("#").get_ref<const std::string&>().starts_with("1.");
  for (const json& operand : list_at(source, "I")) op.operands.push_back(operand.at("%").get<ValueId>());
  for (const json& result : list_at(source, "O")) op.results.push_back(read_value(result, "%"));
  for (const json& attribute : list_at(source, "A"))
    op.attributes.push_back({attribute.at("N").get<std::string>(), read_attribute(attribute.at("AT"), 0)});
  for (const json& region : list_at(source, "regions"))
    op.blocks.push_back(read_region(region, deeper(depth)));
  if (op.name == "data" && is_persistable(source)) op.parameter = op.text("name");
  if ((op.name == "data" || op.name == "parameter") && op.results.size() != 1) fail("needs one result");
  return op;
}

Block read_region(const json& region, int depth) {
  Block block;
  if (list_at(region, "blocks").empty()) return block;
  const json& source = region.at("blocks").at(0);
  for (const json& argument : list_at(source, "args")) block.arguments.push_back(read_value(argument, "#"));
  for (const json& op : list_at(source, "ops")) {
    try {
      block.ops.push_back(read_op(op, depth));
    } catch (const json::exception& error) {
      fail("op {} of its block is damaged: {}", block.ops.size() + 1, message_of(error));
    }
  }
  return block;
}

void check_header(const json& file) {
  if (!file.contains("base_code") || file.at("base_code").value("magic", "") != "pir")
    fail(R"(is no Paddle program: it lacks the "base_code" that paddle.jit.save writes)");
  const auto version = file.at("base_code").at("version").get<int64_t>();
  if (version < 1 || version > newest_paddle_format) {
    fail(
        "has the format version {}, and primfuse reads 1 to {}: save it with a released Paddle of 3.0 to 3.3",
        version, newest_paddle_format);
  }
}

}  // namespace

const ArgValue* Op::attribute(std::string_view label) const {
  const auto found = std::ranges::find(attributes, label, &Arg::name);
  return found == attributes.end() ? nullptr : &found->value;
}

const std::string& Op::text(std::string_view label) const {
  const ArgValue* value = attribute(label);
  if (!value || !value->as<std::string>())
    fail("{} needs the text attribute {}", quoted_if_needed(name), label);
  return *value->as<std::string>();
}

std::string Op::describe() const {
  if (parameter) return "parameter " + quoted_text(*parameter);
  if (results.empty()) return quoted_if_needed(name);
  const ArgValue* layer = attribute("struct_name");
  const std::string* path = layer ? layer->as<std::string>() : nullptr;
  return fmt::format("{} (%{}{})", quoted_if_needed(name), results[0].id,
                     path && *path != "/" ? " in " + quoted_text(*path) : "");
}

Block read_program(const std::filesystem::path& path) {
  try {
    const json file = json::parse(read_file(path));
    check_header(file);
    return read_region(file.at("program").at("regions").at(0), 0);
  } catch (const json::parse_error& error) {
    fail("is not JSON: {}", message_of(error));
  } catch (const json::exception& error) {
    fail("is a damaged Paddle program: {}", message_of(error));
  }
}

}  // namespace primfuse::paddle
