// Reads the elements of the operands from memory, and decodes them exactly.
#pragma once

#include "cuda/device/float16.cuh"

namespace ulpcheck::cuda {

constexpr int kOperandCount = sizeof kOperands / sizeof(Operand);

// Calls visit<n>() for each operand, so that its type is known at compile time.
template <int kOperand = 0, typename Visit>
__forceinline__ void for_each_operand(Visit visit) {
  visit.template operator()<kOperand>();
  if constexpr (kOperand + 1 < kOperandCount) for_each_operand<kOperand + 1>(visit);
}

// Returns the remainder, and leaves the quotient in `number`.
__forceinline__ std::uint64_t divide(std::uint64_t& number, const Divisor& divisor) {
  const std::uint64_t dividend = number;
  number = __umul64hi(2 * dividend, divisor.reciprocal) >> divisor.shift;
  return dividend - number * divisor.value;
}

// The coordinates of an element. Elements are numbered in the order of Launch::extents.
class Position {
 public:
  __forceinline__ Position(const Launch& launch, std::uint64_t element) : launch_(launch) {
#pragma unroll
    for (int axis = 0; axis + 1 < kAxes; ++axis) {
      coordinates_[axis] = divide(element, launch.extents[axis]);
    }
    coordinates_[kAxes - 1] = element;
  }

  template <int kOperand>
  __forceinline__ std::int64_t address() const {
    constexpr Operand kRead = kOperands[kOperand];
    return along(kOperand, kRead.load == Load::kPack       ? kRead.bytes
                           : kRead.load == Load::kRepeated ? 0
                                                           : launch_.strides[kOperand][0]);
  }

  __forceinline__ std::int64_t index() const {
    return along(kIndexTrack, launch_.strides[kIndexTrack][0]);
  }

 private:
  __forceinline__ std::int64_t along(int track, std::int64_t first_stride) const {
    std::int64_t offset = launch_.origins[track] + coordinates_[0] * first_stride;
#pragma unroll
    for (int axis = 1; axis < kAxes; ++axis) {
      offset += coordinates_[axis] * launch_.strides[track][axis];
    }
    return offset;
  }

  const Launch& launch_;
  std::int64_t coordinates_[kAxes];
};

template <int kBytes>
__forceinline__ void load_words(std::int64_t address, std::uint32_t* words) {
  if constexpr (kBytes == 16) {
    const uint4 loaded = __ldg(reinterpret_cast<const uint4*>(address));
    words[0] = loaded.x, words[1] = loaded.y, words[2] = loaded.z, words[3] = loaded.w;
  } else if constexpr (kBytes == 8) {
    const uint2 loaded = __ldg(reinterpret_cast<const uint2*>(address));
    words[0] = loaded.x, words[1] = loaded.y;
  } else if constexpr (kBytes == 4) {
    words[0] = __ldg(reinterpret_cast<const std::uint32_t*>(address));
  } else if constexpr (kBytes == 2) {
    words[0] = __ldg(reinterpret_cast<const std::uint16_t*>(address));
  } else {
    words[0] = __ldg(reinterpret_cast<const std::uint8_t*>(address));
  }
}

// The stored bits of one element of each operand.
struct Element {
  std::uint64_t codes[kOperandCount];
};

template <int kBytes>
__forceinline__ std::uint64_t code_in(const std::uint32_t* words, int byte) {
  const std::uint32_t* word = words + byte / 4;
  if constexpr (kBytes == 8) {
    return word[0] | std::uint64_t{word[1]} << 32;
  } else {
    return word[0] >> byte % 4 * 8 & ~0u >> (32 - 8 * kBytes);
  }
}

__forceinline__ Element element_at(const Position& position) {
  Element element;
  for_each_operand([&]<int kOperand>() {
    std::uint32_t words[2];
    load_words<kOperands[kOperand].bytes>(position.address<kOperand>(), words);
    element.codes[kOperand] = code_in<kOperands[kOperand].bytes>(words, 0);
  });
  return element;
}

template <int kOperand>
constexpr bool kIsInteger = kOperands[kOperand].storage <= Storage::kSigned;

// The one type whose values an int64_t cannot hold.
template <int kOperand>
constexpr bool kIsUint64 =
    kOperands[kOperand].storage == Storage::kUnsigned && kOperands[kOperand].bytes == 8;

template <int kOperand>
constexpr bool kFitsFloat32 = kOperands[kOperand].bytes <= (kIsInteger<kOperand> ? 2 : 4);

// The result wraps round for a uint64 of 2^63 or more.
template <int kOperand>
__forceinline__ auto integer_of(const Element& element) {
  constexpr Operand kRead = kOperands[kOperand];
  const std::uint64_t code = element.codes[kOperand];
  if constexpr (kRead.storage == Storage::kBool) {
    return int{code != 0};
  } else if constexpr (kRead.bytes == 8) {
    return static_cast<std::int64_t>(code);
  } else if constexpr (kRead.storage == Storage::kUnsigned) {
    return static_cast<std::uint32_t>(code);
  } else {
    constexpr int kUnused = 32 - 8 * kRead.bytes;
    return static_cast<int>(code << kUnused) >> kUnused;
  }
}

template <int kOperand>
  requires kFitsFloat32<kOperand>
__forceinline__ float float_of(const Element& element) {
  constexpr Storage kStorage = kOperands[kOperand].storage;
  const auto code = static_cast<std::uint32_t>(element.codes[kOperand]);
  if constexpr (kIsInteger<kOperand>) {
    return static_cast<float>(integer_of<kOperand>(element));
  } else if constexpr (kStorage == Storage::kByteFloat) {
    return __uint_as_float(__ldg(&kByteValues[kOperand][code]));
  } else if constexpr (kStorage == Storage::kFloat16) {
    return float16_value(code);
  } else {
    return __uint_as_float(kStorage == Storage::kBfloat16 ? code << 16 : code);
  }
}

// Exact, except for 64-bit integers, which are rounded to nearest.
template <int kOperand>
__forceinline__ double double_of(const Element& element) {
  if constexpr (kIsUint64<kOperand>) {
    return static_cast<double>(element.codes[kOperand]);
  } else if constexpr (kIsInteger<kOperand>) {
    return static_cast<double>(integer_of<kOperand>(element));
  } else if constexpr (kFitsFloat32<kOperand>) {
    return float_of<kOperand>(element);
  } else {
    return __builtin_bit_cast(double, element.codes[kOperand]);
  }
}

constexpr bool kHasMask = [] {
  for (const Operand& operand : kOperands) {
    if (operand.role == Role::kMask || operand.role == Role::kInvertedMask) return true;
  }
  return false;
}();

__forceinline__ bool is_selected(const Element& element) {
  bool selected = true;
  for_each_operand([&]<int kOperand>() {
    constexpr Role kRole = kOperands[kOperand].role;
    if constexpr (kRole == Role::kMask || kRole == Role::kInvertedMask) {
      const bool nonzero =
          kIsInteger<kOperand> ? element.codes[kOperand] != 0 : double_of<kOperand>(element) != 0;
      selected &= nonzero == (kRole == Role::kMask);
    }
  });
  return selected;
}

}  // namespace ulpcheck::cuda
