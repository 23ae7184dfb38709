# Installs the C library, its header, its CMake package and the native verifier.
include(CMakePackageConfigHelpers)
if(SKBUILD)
  # python/ulpcheck/_cli/config.py knows these places.
  set(library_dir ulpcheck/lib)
  set(include_dir ulpcheck/include)
  set(program_dir ${SKBUILD_SCRIPTS_DIR})
else()
  include(GNUInstallDirs)
  set(library_dir ${CMAKE_INSTALL_LIBDIR})
  set(include_dir ${CMAKE_INSTALL_INCLUDEDIR})
  set(program_dir ${CMAKE_INSTALL_BINDIR})
endif()
set(package_dir ${library_dir}/cmake/ulpcheck)

install(TARGETS ulpcheck EXPORT ulpcheck
  LIBRARY DESTINATION ${library_dir} INCLUDES DESTINATION ${include_dir})
install(FILES csrc/include/ulpcheck.h DESTINATION ${include_dir})
install(EXPORT ulpcheck NAMESPACE ulpcheck:: FILE ulpcheckConfig.cmake DESTINATION ${package_dir})
write_basic_package_version_file(ulpcheckConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/ulpcheckConfigVersion.cmake DESTINATION ${package_dir})

if(TARGET ulpcheck-tosa-verify)
  install(TARGETS ulpcheck-tosa-verify RUNTIME DESTINATION ${program_dir})
endif()
