#include "tosa/npy.hpp"

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <memory>
#include <string_view>
#include <system_error>

#include "model/errors.hpp"

namespace ulpcheck::tosa {
namespace {

constexpr int kMostElementBytes = 32;
constexpr std::string_view kMagic = "\x93NUMPY";

// The header is a Python dictionary of strings, booleans and tuples of integers.
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  bool take(std::string_view token) {
    skip_space();
    const bool found = rest_.starts_with(token);
    if (found) rest_.remove_prefix(token.size());
    return found;
  }

  void expect(std::string_view token) {
    if (!take(token)) refuse();
  }

  // Calls read() for each item up to the token `close`. A trailing comma is allowed.
  template <typename Read>
  void items(std::string_view close, Read read) {
    while (!take(close)) {
      read();
      if (!take(",")) return expect(close);
    }
  }

  std::string_view string() {
    const char quote = take("'") ? '\'' : (expect("\""), '"');
    const std::size_t end = rest_.find(quote);
    if (end == std::string_view::npos) refuse();
    const std::string_view text = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return text;
  }

  bool boolean() { return take("True") || (expect("False"), false); }

  std::int64_t extent() {
    skip_space();
    std::int64_t value = -1;
    const char* end = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value).ptr;
    if (value < 0) refuse();
    rest_.remove_prefix(end - rest_.data());
    take("L");  // Python 2's suffix for a long.
    return value;
  }

  [[noreturn]] void refuse() const {
    throw InvalidValue(sentence("has a damaged header, at '", rest_.substr(0, 20), "'"));
  }

 private:
  void skip_space() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }

  std::string_view rest_;
};

}  // namespace

std::string read_file(const std::string& path) {
  const auto refuse = [&](const std::error_code& error) {
    throw InvalidValue(sentence(path, " cannot be read: ", error.message()));
  };
  std::error_code error;
  const std::uintmax_t size = std::filesystem::file_size(path, error);
  if (error) refuse(error);
  const auto close = [](std::FILE* open) { std::fclose(open); };
  const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path.c_str(), "rb"));
  if (!file) refuse({errno, std::generic_category()});
  std::string contents(size, '\0');
  contents.resize(std::fread(contents.data(), 1, size, file.get()));
  return contents;
}

NpyFile::NpyFile(const std::string& path) : contents_(read_file(path)) {
  try {
    parse();
  } catch (const InvalidValue& error) {
    throw InvalidValue(sentence(path, " ", error.what()));
  }
}

void NpyFile::parse() {
  if (!kMagic.starts_with(contents_.substr(0, kMagic.size())))
    throw InvalidValue("is not a .npy file");
  if (contents_.size() < 12) throw InvalidValue("is empty, or cut off in its header");
  const int version = contents_[6];
  if (version < 1 || version > 3) throw InvalidValue(sentence("has the unknown version ", version));
  std::uint32_t header_size = 0;
  const std::size_t size_bytes = version == 1 ? 2 : 4;
  std::memcpy(&header_size, &contents_[8], size_bytes);
  data_start_ = 8 + size_bytes + header_size;
  if (contents_.size() < data_start_) throw InvalidValue("is cut off in its header");

  HeaderParser parser(std::string_view(contents_).substr(8 + size_bytes, header_size));
  int seen = 0;
  parser.expect("{");
  parser.items("}", [&] {
    const std::string_view key = parser.string();
    parser.expect(":");
    const int bit = key == "descr" ? 1 : key == "fortran_order" ? 2 : key == "shape" ? 4 : 0;
    if (bit == 0 || seen & bit) parser.refuse();
    seen |= bit;
    if (key == "descr") descr = parser.string();
    if (key == "fortran_order") fortran_order_ = parser.boolean();
    if (key != "shape") return;
    parser.expect("(");
    parser.items(")", [&] { shape.push_back(parser.extent()); });
  });
  if (seen != 7) throw InvalidValue("lacks descr, fortran_order or shape in its header");

  const char* end = descr.data() + descr.size();
  if (descr.size() < 3 || !std::strchr("<>|=", descr[0]) ||
      std::from_chars(descr.data() + 2, end, element_bytes).ptr != end || element_bytes < 1 ||
      element_bytes > kMostElementBytes) {
    throw InvalidValue(sentence("has the type '", descr, "', which is not a number"));
  }
  kind = descr[1];

  // Arm's verifier ignores any bytes after the data.
  const std::optional<std::int64_t> needed = size_in_bytes(shape, element_bytes);
  const std::size_t found = contents_.size() - data_start_;
  if (!needed || found < static_cast<std::size_t>(*needed)) {
    throw InvalidValue(sentence("is cut off: its ", found, " bytes of data do not fill the shape ",
                                to_text(shape), " of '", descr, "'"));
  }
}

Tensor NpyFile::view_as(const Format& format) const {
  Dims axes = shape;
  if (fortran_order_) std::ranges::reverse(axes);
  Dims strides = c_order_strides(axes, element_bytes);
  if (fortran_order_) std::ranges::reverse(strides);
  const auto* data = reinterpret_cast<const std::byte*>(contents_.data()) + data_start_;
  return {data, &format, false, descr[0] == '>', shape, strides};
}

}  // namespace ulpcheck::tosa
