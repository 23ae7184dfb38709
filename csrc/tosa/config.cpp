// The only file that includes the JSON library, which is slow to compile.
#include "tosa/config.hpp"

#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

#include "model/errors.hpp"

namespace ulpcheck::tosa {
namespace {

using Json = nlohmann::json;

// A JSON value that knows its path, for messages.
class Field {
 public:
  Field(const Json& value, std::string path) : value_(value), path_(std::move(path)) {}

  std::optional<Field> find(const std::string& key) const {
    require(value_.is_object(), "an object");
    const auto found = value_.find(key);
    if (found == value_.end()) return std::nullopt;
    return Field(*found, path_to(key));
  }

  Field operator[](const std::string& key) const {
    if (const std::optional<Field> found = find(key)) return *found;
    throw InvalidValue(sentence("the field ", path_to(key), " is missing"));
  }

  double number() const {
    require(value_.is_number(), "a number");
    return value_.get<double>();
  }

  // Truncates a fraction, as Arm's verifier does.
  std::int64_t integer() const {
    require(std::abs(number()) < 0x1p62, "a number below 2^62");
    return static_cast<std::int64_t>(number());
  }

  bool flag() const {
    require(value_.is_boolean(), "true or false");
    return value_.get<bool>();
  }

  std::string text() const {
    require(value_.is_string(), "a string");
    return value_.get<std::string>();
  }

  std::vector<Field> items() const {
    require(value_.is_array(), "a list");
    std::vector<Field> items;
    for (const Json& item : value_)
      items.emplace_back(item, sentence(path_, "[", items.size(), "]"));
    return items;
  }

  std::vector<std::string> keys() const {
    require(value_.is_object(), "an object");
    std::vector<std::string> keys;
    for (const auto& item : value_.items()) keys.push_back(item.key());
    return keys;
  }

  void require(bool holds, const char* what) const {
    if (holds) return;
    const std::string found =
        value_.is_primitive() ? value_.dump() : sentence("an ", value_.type_name());
    throw InvalidValue(sentence(path_.empty() ? "the configuration" : "the field " + path_,
                                " must be ", what, ", but is ", found));
  }

 private:
  std::string path_to(const std::string& key) const {
    return path_.empty() ? key : path_ + "." + key;
  }

  const Json& value_;
  std::string path_;
};

double number_or(double otherwise, const std::optional<Field>& field) {
  return field ? field->number() : otherwise;
}

double tolerance(const Field& field) {
  field.require(field.number() >= 0, "zero or positive");
  return field.number();
}

void read_infos(const Field& entry, TensorConfig& config) {
  TosaParameters& parameters = config.parameters;
  if (const auto info = entry.find("ulp_info")) {
    config.ulp = tolerance((*info)["ulp"]);
    config.ulp_lower = info->find("ulp_lower") ? tolerance((*info)["ulp_lower"]) : config.ulp;
  }
  if (const auto info = entry.find("abs_error_info")) {
    config.lower_bound = number_or(0, info->find("lower_bound"));
    if (const auto divisor = info->find("normal_divisor")) {
      config.normal_divisor = divisor->number();
      divisor->require(config.normal_divisor > 0, "positive");
    }
    parameters.max_compare = number_or(0, info->find("max_compare"));
    parameters.base_bound = number_or(0, info->find("base_bound"));
    if (const auto field = info->find("bound_as_magnitude"))
      parameters.bound_as_magnitude = field->flag();
  }
  if (const auto info = entry.find("dot_product_info")) {
    config.s = (*info)["s"].integer();
    config.ksb = std::trunc(tolerance((*info)["ksb"]));
    parameters.abs_bound = std::max(0.0, std::trunc(number_or(0, info->find("abs_bound"))));
    parameters.variance_error_bound =
        std::max(0.0, number_or(0, info->find("variance_error_bound")));
  }
  if (const auto info = entry.find("max_relative_info")) {
    parameters.max = (*info)["max"].number();
    parameters.scale = (*info)["scale"].number();
    parameters.ulp_bound = (*info)["ulp_bound"].number();
  }
  if (const auto info = entry.find("reduce_product_info")) {
    parameters.n = static_cast<double>((*info)["n"].integer());
  }
  if (const auto info = entry.find("rescale_inexact_info")) {
    config.unsigned_data = (*info)["unsigned_data"].flag();
  }
}

TensorConfig read_tensor(const Field& entry, const std::string& name) {
  TensorConfig config;
  config.name = name;
  config.mode = entry["mode"].text();
  config.type = &data_type_named(entry["data_type"].text());
  if (const auto shape = entry.find("shape")) {
    config.shape.emplace();
    for (const Field& extent : shape->items()) {
      extent.require(extent.integer() >= 0, "zero or positive");
      config.shape->push_back(extent.integer());
    }
    // A SHAPE value is a list of extents, so [] means an empty list, not a scalar.
    if (config.type->name == "SHAPE" && config.shape->empty()) config.shape = Dims{0};
  }
  if (const auto size = entry.find("block_size")) config.block_size = size->integer();
  read_infos(entry, config);
  return config;
}

std::string only_output(const Field& root, const Field& tensors) {
  std::vector<std::string> names;
  if (root.find("meta")) {
    for (const Field& name : root["ofm_name"].items()) names.push_back(name.text());
  } else {
    names = tensors.keys();
    for (const std::string& name : tensors.keys()) {
      if (const auto scale = tensors[name].find("scale_tensor_name"))
        std::erase(names, scale->text());
    }
  }
  if (names.size() == 1) return names[0];
  std::string listed;
  for (const std::string& name : names) listed += " " + name;
  throw InvalidValue(
      sentence("there are ", names.size(), " outputs, so name one as ofm_name:", listed));
}

}  // namespace

OutputConfig parse_config(std::string_view json, const std::optional<std::string>& name) {
  Json parsed;
  try {
    parsed = Json::parse(json);
  } catch (const Json::exception& error) {
    throw InvalidValue(sentence("it is not valid JSON: ", error.what()));
  }
  const Field root(parsed, "");
  if (root.find("mode") || root.find("data_type")) {
    if (root.find("scale_tensor_name")) {
      throw InvalidValue("scale_tensor_name names another entry; pass the whole compliance object");
    }
    return {read_tensor(root, name.value_or("result")), std::nullopt};
  }

  const Field tensors =
      root.find("tensors") ? root["tensors"] : root["meta"]["compliance"]["tensors"];
  const std::string chosen = name ? *name : only_output(root, tensors);
  OutputConfig config{read_tensor(tensors[chosen], chosen), std::nullopt};
  if (const auto scale = tensors[chosen].find("scale_tensor_name");
      scale && !scale->text().empty()) {
    config.scale = read_tensor(tensors[scale->text()], scale->text());
  }
  return config;
}

}  // namespace ulpcheck::tosa
