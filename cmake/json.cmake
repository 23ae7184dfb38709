# Finds nlohmann/json, which only the TOSA front ends need, and sets ULPCHECK_JSON_INCLUDE.
#
# A folder that the user names, or a system copy, comes first. The nlohmann-json package on PyPI is
# a third party's repackaging, so its headers are used only if they are those of upstream's release.
set(json_release 3.12.0)
set(json_sha256 3f7f73b0645c02b59d6f3373e13a7e11fb0d1b53451502fbb40970359d48b4cd)

# Hashes the name and the contents of every file under `folder`, except Python's packaging files.
function(hash_folder folder result)
  file(GLOB_RECURSE names RELATIVE "${folder}" "${folder}/*")
  list(FILTER names EXCLUDE REGEX "\\.pyc?$")
  list(SORT names)
  set(listing "")
  foreach(name IN LISTS names)
    file(SHA256 "${folder}/${name}" hash)
    string(APPEND listing "${hash}  ${name}\n")
  endforeach()
  string(SHA256 hash "${listing}")
  set(${result} ${hash} PARENT_SCOPE)
endfunction()

find_path(ULPCHECK_JSON_INCLUDE nlohmann/json.hpp NO_CMAKE_FIND_ROOT_PATH)

if(NOT ULPCHECK_JSON_INCLUDE)
  find_program(ULPCHECK_PYTHON NAMES python3 python NO_CMAKE_FIND_ROOT_PATH)
  if(ULPCHECK_PYTHON)
    execute_process(
      COMMAND ${ULPCHECK_PYTHON} -c "import sysconfig; print(sysconfig.get_path('purelib'))"
      OUTPUT_VARIABLE site_packages OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  endif()
  # The path is not cached: an isolated build's environment is gone by the next build.
  foreach(prefix IN LISTS CMAKE_PREFIX_PATH site_packages)
    set(repackaged "${prefix}/nlohmann_json/include")
    if(EXISTS "${repackaged}/nlohmann/json.hpp")
      hash_folder("${repackaged}" found)
      if(NOT found STREQUAL json_sha256)
        message(FATAL_ERROR
          "The headers in ${repackaged} are not those of nlohmann/json ${json_release}: their "
          "SHA-256 is ${found}. Install nlohmann-json3-dev, or set ULPCHECK_JSON_INCLUDE.")
      endif()
      set(ULPCHECK_JSON_INCLUDE "${repackaged}")
      break()
    endif()
  endforeach()
endif()

if(ULPCHECK_JSON_INCLUDE)
  message(STATUS "Using nlohmann/json from ${ULPCHECK_JSON_INCLUDE}")
else()
  set(severity WARNING)
  if(SKBUILD)
    set(severity FATAL_ERROR)
  endif()
  message(${severity}
    "nlohmann/json.hpp was not found, so tvf_verify_data and ulpcheck-tosa-verify cannot be built. "
    "Install nlohmann-json3-dev or `pip install nlohmann-json==${json_release}`, or set "
    "ULPCHECK_JSON_INCLUDE.")
endif()
