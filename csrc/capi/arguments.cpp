#include "capi/arguments.hpp"

#include <string_view>

namespace ulpcheck::capi {
namespace {

constexpr std::size_t kMaxRank = 64;

// Far beyond any real rule. They end the recursion on a rule that contains itself.
constexpr int kMaxRules = 4096, kMaxNesting = 64;

void require_inside(const char* name, const ulpcheck_tensor& given, const Tensor& tensor) {
  Integer lowest = given.offset, end = lowest + tensor.element_bytes();
  for (std::size_t axis = 0; axis < given.rank; ++axis) {
    const Integer reach = Integer{tensor.shape[axis] - 1} * tensor.strides[axis];
    (reach < 0 ? lowest : end) += reach;
  }
  const std::size_t size = given.data ? given.size : 0;
  if (lowest < 0 || end > size || end > INT64_MAX) {
    throw InvalidValue(sentence(name, " has ", size, " bytes, but shape ", to_text(tensor.shape),
                                " with strides ", to_text(tensor.strides), " and offset ",
                                given.offset, " reaches outside them"));
  }
}

// DLPack and torch count strides in elements. Taken for bytes, those would leave most data unread.
void require_strides_in_bytes(const char* name, const Tensor& tensor) {
  const std::int64_t bytes = tensor.element_bytes();
  for (std::size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    const std::int64_t stride = tensor.strides[axis];
    if (tensor.shape[axis] > 1 && stride != 0 && -bytes < stride && stride < bytes) {
      throw InvalidValue(sentence(name, " has strides ", to_text(tensor.strides),
                                  ", so its elements of ", bytes,
                                  " bytes overlap; give strides in bytes, not in elements"));
    }
  }
}

Underflow read_underflow(const ulpcheck_rule& given) {
  if (given.underflow < 0 || given.underflow > ULPCHECK_UNDERFLOW_BAND) {
    throw InvalidValue(
        sentence("underflow must be a ULPCHECK_UNDERFLOW_ value, but is ", given.underflow));
  }
  return static_cast<Underflow>(given.underflow);
}

Rule read_nested_rule(const char* name, const ulpcheck_rule* source, int depth, int& count,
                      std::vector<Tensor>& bounds) {
  if (depth > kMaxNesting || ++count > kMaxRules) {
    throw InvalidValue(sentence(name, " joins too many rules, or contains itself"));
  }
  const ulpcheck_rule given = read_struct(name, source);
  if (given.nan_fails && given.kind >= ULPCHECK_DOT_PRODUCT &&
      given.kind <= ULPCHECK_MAX_RELATIVE) {
    throw InvalidValue("the rules of TOSA have no nan_fails; join a second rule that has it");
  }
  const bool equal_nan = !given.nan_fails;
  const auto fill_slot = [&] { bounds.push_back(read_tensor("bounds", given.bounds)); };
  switch (given.kind) {
    case ULPCHECK_EXACT:
      return exact_rule(given.bitwise, equal_nan);
    case ULPCHECK_ULP:
      return ulp_rule(given.n, given.lower ? *given.lower : given.n, read_underflow(given),
                      equal_nan);
    case ULPCHECK_ABS_ERROR:
      fill_slot();
      return abs_error_rule(given.lower_bound, given.normal_divisor == 0 ? 1 : given.normal_divisor,
                            read_underflow(given), equal_nan);
    case ULPCHECK_CLOSE:
      return close_rule(given.rtol, given.atol, equal_nan);
    case ULPCHECK_WITHIN: {
      std::optional<Integer> wrap;
      if (given.wrap_minus_one) wrap = Integer{given.wrap_minus_one} + 1;
      if (given.bounds) fill_slot();
      return within_rule(given.bounds ? std::nullopt : std::optional(given.bound), wrap, equal_nan);
    }
    case ULPCHECK_ANY_OF:
    case ULPCHECK_ALL_OF: {
      std::vector<Rule> members;
      for (std::size_t i = 0; given.members && i < given.member_count; ++i) {
        members.push_back(read_nested_rule(name, given.members[i], depth + 1, count, bounds));
      }
      return joined_rule(given.kind == ULPCHECK_ANY_OF ? Rule::Join::kAny : Rule::Join::kAll,
                         std::move(members));
    }
    case ULPCHECK_DOT_PRODUCT:
      fill_slot();
      return dot_product_rule(given.ksb, given.s, given.abs_bound, given.variance_error_bound);
    case ULPCHECK_REDUCE_PRODUCT:
      if (given.bounds) fill_slot();
      return reduce_product_rule(given.n, given.bounds != nullptr);
    case ULPCHECK_MAX_RELATIVE:
      return max_relative_rule(given.max, given.scale, given.ulp_bound);
  }
  throw InvalidValue(
      sentence(name, " has kind ", given.kind, "; set it to ULPCHECK_ULP or another kind"));
}

}  // namespace

const Format& read_format(const char* name, const char* dtype) {
  if (const Format* format = dtype ? find_format(dtype) : nullptr) return *format;
  throw InvalidType(sentence(name, " has dtype ", dtype ? dtype : "NULL",
                             ", which ulpcheck does not read; use a name such as float32"));
}

Tensor read_tensor(const char* name, const ulpcheck_tensor* source) {
  const ulpcheck_tensor given = read_struct(name, source);
  const std::string_view dtype = given.dtype ? given.dtype : "";
  const char* part = dtype == "complex64" ? "float32" : dtype == "complex128" ? "float64" : nullptr;
  Tensor tensor;
  tensor.format = &read_format(name, part ? part : given.dtype);
  tensor.complex = part != nullptr;
  tensor.byte_swapped = given.byte_swapped != 0;

  if (given.rank > kMaxRank || (given.rank > 0 && !given.shape)) {
    throw InvalidValue(sentence(name, " has rank ", given.rank, "; it needs a shape of at most ",
                                kMaxRank, " axes"));
  }
  tensor.shape.assign(given.shape, given.shape + given.rank);
  if (!size_in_bytes(tensor.shape, tensor.element_bytes())) {
    throw InvalidValue(sentence(name, " has the impossible shape ", to_text(tensor.shape)));
  }
  tensor.strides = given.strides ? Dims(given.strides, given.strides + given.rank)
                                 : c_order_strides(tensor.shape, tensor.element_bytes());
  if (std::ranges::count(tensor.shape, 0) > 0) {
    tensor.strides.assign(given.rank, 0);
  } else {
    require_inside(name, given, tensor);
    require_strides_in_bytes(name, tensor);
    tensor.data = static_cast<const std::byte*>(given.data) + given.offset;
  }
  return tensor;
}

Rule read_rule(const char* name, const ulpcheck_rule* given, std::vector<Tensor>& bounds) {
  int count = 0;
  return read_nested_rule(name, given, 0, count, bounds);
}

}  // namespace ulpcheck::capi
