cmake_minimum_required(VERSION 3.20...4.0)
file(STRINGS pyproject.toml version_line REGEX "^version = ")
string(REGEX MATCH "[0-9.]+" version "${version_line}")
project(ulpcheck VERSION ${version} LANGUAGES CXX)

option(ULPCHECK_TESTS "Build the tests that need no Python" OFF)
option(ULPCHECK_TOSA "Build the TOSA front ends, which need nlohmann/json" ON)
option(ULPCHECK_WERROR "Treat compiler warnings as errors" OFF)

if(NOT CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
  message(FATAL_ERROR "ulpcheck needs GCC or Clang, but found ${CMAKE_CXX_COMPILER_ID}")
endif()
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

# A fused multiply-add rounds once where the rules round twice, and only on some CPUs.
add_compile_options(-ffp-contract=off -Wall -Wextra -Wpedantic -Wshadow)
if(ULPCHECK_WERROR)
  add_compile_options(-Werror)
endif()
include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ "" ULPCHECK_X86_64)
if(ULPCHECK_X86_64)
  # Otherwise GCC clears each set of lanes with `rep stos`, which takes some 30 cycles to start.
  add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-mstringop-strategy=libcall>)
endif()
include_directories(csrc)
add_compile_definitions(ULPCHECK_VERSION="${PROJECT_VERSION}")

find_package(Threads REQUIRED)
add_library(ulpcheck_core STATIC
  csrc/engine/applied_rule.cpp
  csrc/engine/backlog.cpp
  csrc/engine/block_reader.cpp
  csrc/engine/compare.cpp
  csrc/engine/evaluator.cpp
  csrc/engine/fast_paths/byte_limits.cpp
  csrc/engine/fast_paths/choice.cpp
  csrc/engine/fast_paths/code_limits.cpp
  csrc/engine/fast_paths/float32_limits.cpp
  csrc/engine/fast_paths/float8_side.cpp
  csrc/engine/fast_paths/ladder.cpp
  csrc/engine/fast_paths/limits.cpp
  csrc/engine/fast_paths/rungs.cpp
  csrc/engine/fast_paths/screen_limits.cpp
  csrc/engine/invalid_entries.cpp
  csrc/engine/plan.cpp
  csrc/engine/recorder.cpp
  csrc/engine/traversal/operand_buffer.cpp
  csrc/engine/traversal/panel.cpp
  csrc/engine/traversal/walk.cpp
  csrc/engine/worker.cpp
  csrc/kernels/prefetch_distance.cpp
  csrc/model/budget.cpp
  csrc/model/format.cpp
  csrc/model/integer.cpp
  csrc/model/rule.cpp
  csrc/noise/noise.cpp
  csrc/platform/cpu_allowance.cpp
  csrc/platform/isa.cpp
  csrc/platform/parallel.cpp
  csrc/result/error_histogram.cpp
  csrc/result/exact_sum.cpp
  csrc/result/group_sums.cpp
  csrc/result/histogram_cache.cpp
  csrc/result/message.cpp
  csrc/result/moments.cpp
  csrc/result/raw_sums.cpp
  csrc/result/row_sums.cpp
  csrc/result/tally.cpp
  csrc/result/verdict.cpp
)
target_link_libraries(ulpcheck_core PUBLIC Threads::Threads)

# One source, compiled for each instruction set. platform/isa.cpp chooses among them at run time.
function(add_kernels isa)
  add_library(kernels_${isa} OBJECT csrc/kernels/table.cpp)
  target_compile_definitions(kernels_${isa} PRIVATE
    ULPCHECK_ISA_NAME="${isa}"
    ULPCHECK_TABLE=${isa}_kernels
    ULPCHECK_SIMD_HEADER="kernels/simd/${isa}.hpp"
  )
  # Traps are masked while kernels run. Saying so lets the decoders vectorise, and changes no value.
  target_compile_options(kernels_${isa} PRIVATE -fno-trapping-math ${ARGN})
  # Otherwise GCC delays each result of an unrolled loop until it is used, and runs out of registers.
  target_compile_options(kernels_${isa} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fno-tree-ter>)
  if(CMAKE_CXX_FLAGS MATCHES "fuzzer-no-link")
    # Kernels have few branches to guide a fuzzer, and unrolled they take minutes to instrument.
    target_compile_options(kernels_${isa} PRIVATE
      -fno-sanitize=fuzzer-no-link -mllvm -pragma-unroll-threshold=0 -Wno-pass-failed)
  endif()
  target_sources(ulpcheck_core PRIVATE $<TARGET_OBJECTS:kernels_${isa}>)
endfunction()

add_kernels(baseline)
if(ULPCHECK_X86_64)
  add_kernels(avx2 -mavx2 -mfma -mf16c -mpopcnt)
  add_kernels(avx512 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mf16c -mpopcnt
              -mprefer-vector-width=512)
endif()

add_library(ulpcheck SHARED csrc/capi/api.cpp csrc/capi/arguments.cpp)
add_library(ulpcheck::ulpcheck ALIAS ulpcheck)
target_link_libraries(ulpcheck PRIVATE ulpcheck_core)
target_include_directories(ulpcheck INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/csrc/include>)
if(APPLE)
  target_link_options(ulpcheck PRIVATE "LINKER:-exported_symbol,_ulpcheck_*,-exported_symbol,_tvf_*")
else()
  target_link_options(ulpcheck PRIVATE
    "LINKER:--version-script=${PROJECT_SOURCE_DIR}/csrc/capi/exports.map")
endif()

if(ULPCHECK_TOSA)
  include(cmake/json.cmake)
endif()
if(ULPCHECK_TOSA AND ULPCHECK_JSON_INCLUDE)
  add_library(ulpcheck_tosa STATIC
    csrc/tosa/blocks.cpp
    csrc/tosa/config.cpp
    csrc/tosa/data_type.cpp
    csrc/tosa/diagnostics.cpp
    csrc/tosa/files.cpp
    csrc/tosa/modes.cpp
    csrc/tosa/npy.cpp
    csrc/tosa/verify.cpp
  )
  target_include_directories(ulpcheck_tosa SYSTEM PRIVATE ${ULPCHECK_JSON_INCLUDE})
  target_link_libraries(ulpcheck_tosa PUBLIC ulpcheck_core)
  target_sources(ulpcheck PRIVATE csrc/capi/tvf.cpp)
  target_link_libraries(ulpcheck PRIVATE ulpcheck_tosa)
  add_executable(ulpcheck-tosa-verify csrc/tosa/main.cpp)
  target_link_libraries(ulpcheck-tosa-verify PRIVATE ulpcheck_tosa)
endif()
include(cmake/install.cmake)

add_library(ulpcheck_sweep STATIC
  csrc/sweep/batch.cpp
  csrc/sweep/bins.cpp
  csrc/sweep/c_function.cpp
  csrc/sweep/examine.cpp
  csrc/sweep/failing_ranges.cpp
  csrc/sweep/failures.cpp
  csrc/sweep/findings.cpp
  csrc/sweep/graded_block.cpp
  csrc/sweep/grid.cpp
  csrc/sweep/number_line.cpp
  csrc/sweep/verdicts.cpp
)
target_link_libraries(ulpcheck_sweep PUBLIC ulpcheck_core ${CMAKE_DL_LIBS})

if(SKBUILD)
  find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(pybind11 CONFIG REQUIRED)
  # NO_EXTRAS leaves out link-time optimisation, which could mix the instruction sets.
  pybind11_add_module(_core NO_EXTRAS
    csrc/bindings/compare.cpp
    csrc/bindings/cuda.cpp
    csrc/bindings/dlpack.cpp
    csrc/bindings/files.cpp
    csrc/bindings/formats.cpp
    csrc/bindings/module.cpp
    csrc/bindings/noise.cpp
    csrc/bindings/pickle.cpp
    csrc/bindings/request.cpp
    csrc/bindings/result.cpp
    csrc/bindings/rules.cpp
    csrc/bindings/sweep.cpp
    csrc/cuda/layout.cpp
    csrc/cuda/plan.cpp
  )
  target_link_libraries(_core PRIVATE ulpcheck_core ulpcheck_sweep)
  # Most of the time for each of these files would go into pybind11's own headers.
  set_target_properties(_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  if(ULPCHECK_TOSA)
    target_sources(_core PRIVATE csrc/bindings/tosa.cpp)
    target_compile_definitions(_core PRIVATE ULPCHECK_HAS_TOSA)
    target_link_libraries(_core PRIVATE ulpcheck_tosa)
  endif()
  install(TARGETS _core LIBRARY DESTINATION ulpcheck)

  # The CUDA kernel is compiled where it runs, from its own source and the headers of the rules.
  install(DIRECTORY csrc/cuda/device DESTINATION ulpcheck/_cuda_source/cuda)
  foreach(header IN ITEMS cuda/launch kernels/formulas kernels/lanes kernels/rules
                          kernels/simd/scalar model/parameters model/peaks result/rank)
    cmake_path(GET header PARENT_PATH folder)
    install(FILES csrc/${header}.hpp DESTINATION ulpcheck/_cuda_source/${folder})
  endforeach()
endif()

if(ULPCHECK_TESTS)
  foreach(name digest fast_paths_test)
    add_executable(${name} tests/native/${name}.cpp)
    target_link_libraries(${name} PRIVATE ulpcheck_core)
  endforeach()
  if(CMAKE_CXX_FLAGS MATCHES "fuzzer-no-link")
    add_executable(fuzz_tosa_readers tests/fuzz/tosa_readers.cpp)
    target_link_libraries(fuzz_tosa_readers PRIVATE ulpcheck_tosa -fsanitize=fuzzer)
  endif()
endif()
