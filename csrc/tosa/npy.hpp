// Reads a .npy file without NumPy, for the native verifier.
#pragma once

#include <string>

#include "model/tensor.hpp"

namespace ulpcheck::tosa {

// Throws InvalidValue, naming the file, if it cannot be read.
std::string read_file(const std::string& path);

class NpyFile {
 public:
  // Throws InvalidValue, naming the file, if it is unreadable, malformed or cut off.
  explicit NpyFile(const std::string& path);

  // Borrows the data. `format` must be `element_bytes` wide.
  Tensor view_as(const Format& format) const;

  std::string descr;  // Such as "<f4".
  char kind = 0;
  int element_bytes = 0;
  Dims shape;

 private:
  void parse();

  std::string contents_;
  std::size_t data_start_ = 0;
  bool fortran_order_ = false;
};

}  // namespace ulpcheck::tosa
