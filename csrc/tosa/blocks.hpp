// Compares bit-packed and block-scaled tensors, unpacking and rescaling a piece at a time.
#pragma once

#include <cstdint>
#include <vector>

#include "engine/compare.hpp"

namespace ulpcheck::tosa {

// The bytes of a tensor in C order and native byte order. Borrowed if already so, else copied.
class Flat {
 public:
  explicit Flat(const Tensor& tensor);

  const std::byte* bytes() const { return copy_.empty() ? borrowed_ : copy_.data(); }
  std::int64_t size() const { return size_; }

  double float64_at(std::int64_t index) const;

 private:
  const std::byte* borrowed_;
  std::vector<std::byte> copy_;
  std::int64_t size_ = 1;
};

// The scales of a block-scaled output, one for each block of `block_size` elements.
struct Scales {
  std::vector<double> actual, reference;
  std::int64_t block_size;
};

std::vector<double> decode_scales(const Tensor& tensor, const Kernels& kernels);

// Like compare(), for a request with neither masks nor bounds. Its `actual` may be packed, and its
// `expected` is float64. With `scales`, each reference is converted to the result's scale.
Tally compare_blocks(const Request& request, const Scales* scales, const Resources& resources);

}  // namespace ulpcheck::tosa
