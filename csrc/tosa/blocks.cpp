#include "tosa/blocks.hpp"

#include <algorithm>
#include <cstring>

namespace ulpcheck::tosa {
namespace {

constexpr std::int64_t kPieceElements = 1 << 14;  // A multiple of 4, so pieces start on a byte.

void rescale(const Flat& reference, const Scales& scales, std::int64_t start, std::int64_t count,
             double* rescaled) {
  std::memcpy(rescaled, reference.bytes() + start * sizeof(double), count * sizeof(double));
  for (std::int64_t done = 0; done < count;) {
    const std::int64_t block = (start + done) / scales.block_size;
    const std::int64_t end = std::min(count, (block + 1) * scales.block_size - start);
    // The result's scale is a power of two, so its reciprocal is exact.
    const double scale = scales.reference[block], inverse = 1 / scales.actual[block];
    for (; done < end; ++done) rescaled[done] = rescaled[done] * scale * inverse;
  }
}

Tensor piece_of(const void* data, const Format& format, std::int64_t count) {
  return {
      static_cast<const std::byte*>(data), &format, false, false, {count}, {format.bytes}, true};
}

}  // namespace

Flat::Flat(const Tensor& tensor) : borrowed_(tensor.data) {
  for (const std::int64_t extent : tensor.shape) size_ *= extent;
  const int width = tensor.element_bytes();
  if (size_ == 0 ||
      (!tensor.byte_swapped && tensor.strides == c_order_strides(tensor.shape, width)))
    return;

  copy_.resize(size_ * width);
  for (std::int64_t index = 0; index < size_; ++index) {
    const Dims position = position_of(index, tensor.shape);
    const std::byte* element = tensor.data;
    for (std::size_t axis = 0; axis < position.size(); ++axis)
      element += position[axis] * tensor.strides[axis];
    std::byte* out = &copy_[index * width];
    std::memcpy(out, element, width);
    if (tensor.byte_swapped) std::reverse(out, out + width);
  }
}

double Flat::float64_at(std::int64_t index) const {
  double value;
  std::memcpy(&value, bytes() + index * sizeof value, sizeof value);
  return value;
}

std::vector<double> decode_scales(const Tensor& tensor, const Kernels& kernels) {
  const Flat flat(tensor);
  const Format& format = *tensor.format;
  std::vector<double> values(flat.size() + kWordLanes);
  std::byte word[kWordLanes * sizeof(double)] = {};
  for (std::int64_t start = 0; start < flat.size(); start += kWordLanes) {
    const std::int64_t count = std::min<std::int64_t>(kWordLanes, flat.size() - start);
    std::memcpy(word, flat.bytes() + start * format.bytes, count * format.bytes);
    kernels.decode(format, word, 1, &values[start]);
  }
  values.resize(flat.size());
  return values;
}

Tally compare_blocks(const Request& request, const Scales* scales, const Resources& resources) {
  const Flat actual(request.actual), reference(request.expected);
  const Format& format = *request.actual.format;
  const bool packed = actual.size() != reference.size();
  std::vector<std::uint8_t> codes(std::min(kPieceElements, reference.size()));
  std::vector<double> rescaled(codes.size());

  Request piece = request;
  piece.shape = {reference.size()};
  Tally tally;
  for (std::int64_t start = 0; start < reference.size(); start += kPieceElements) {
    const std::int64_t count = std::min(kPieceElements, reference.size() - start);
    if (packed) {
      const auto* stream = reinterpret_cast<const std::uint8_t*>(actual.bytes());
      unpack_codes(stream + start * format.bits / 8, format.bits, 0, count, codes.data());
    }
    if (scales) rescale(reference, *scales, start, count, rescaled.data());
    const void* values = reference.bytes() + start * sizeof(double);
    piece.actual = packed ? piece_of(codes.data(), format, count)
                          : piece_of(actual.bytes() + start, format, count);
    piece.expected = piece_of(scales ? rescaled.data() : values, *request.expected.format, count);
    piece.region = {{start}, {count}};
    piece.maxima_so_far = tally.maxima;
    tally.merge(compare(piece, resources));
    if (resources.poll && start % (256 * kPieceElements) == 0) resources.poll();
  }
  tally.locate(request.shape);
  return tally;
}

}  // namespace ulpcheck::tosa
