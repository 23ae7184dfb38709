# Finds nlohmann/json, which only the TOSA front ends need, and sets ULPCHECK_JSON_INCLUDE.
# It may come from the system or from the nlohmann-json package on PyPI, which has no CMake config.
find_program(ULPCHECK_PYTHON NAMES python3 python NO_CMAKE_FIND_ROOT_PATH)
if(ULPCHECK_PYTHON)
  execute_process(
    COMMAND ${ULPCHECK_PYTHON} -c "import sysconfig; print(sysconfig.get_path('purelib'))"
    OUTPUT_VARIABLE site_packages OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()

# A build in an isolated environment leaves a path in the cache that no longer exists.
if(NOT EXISTS "${ULPCHECK_JSON_INCLUDE}/nlohmann/json.hpp")
  unset(ULPCHECK_JSON_INCLUDE CACHE)
endif()
find_path(ULPCHECK_JSON_INCLUDE nlohmann/json.hpp
  PATHS ${site_packages} PATH_SUFFIXES nlohmann_json/include NO_CMAKE_FIND_ROOT_PATH)

if(NOT ULPCHECK_JSON_INCLUDE)
  set(severity WARNING)
  if(SKBUILD)
    set(severity FATAL_ERROR)
  endif()
  message(${severity}
    "nlohmann/json.hpp was not found, so tvf_verify_data and ulpcheck-tosa-verify cannot be built. "
    "Install nlohmann-json3-dev or `pip install nlohmann-json`, or set ULPCHECK_JSON_INCLUDE.")
endif()
