# cmake -S examples/harness -B build/harness -Dulpcheck_DIR="$(ulpcheck config --cmake-dir)"
# cmake --build build/harness && build/harness/harness
cmake_minimum_required(VERSION 3.20)
project(harness LANGUAGES CXX)

find_package(ulpcheck REQUIRED)
add_executable(harness harness.cpp)
target_compile_features(harness PRIVATE cxx_std_17)
target_link_libraries(harness PRIVATE ulpcheck::ulpcheck)
