# Installs the static libraries and their headers, for find_package(labelrank).
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/labelrank)

install(TARGETS labelrank EXPORT labelrank INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY cpp/include/ TYPE INCLUDE)
if(cuda_mode)
  install(TARGETS labelrank_cuda EXPORT labelrank)
  install(DIRECTORY cuda/include/ TYPE INCLUDE)
endif()

install(EXPORT labelrank NAMESPACE labelrank:: FILE targets.cmake
  DESTINATION ${package_directory})
configure_file(cmake/labelrank-config.cmake.in labelrank-config.cmake @ONLY)
write_basic_package_version_file(labelrank-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES
  ${PROJECT_BINARY_DIR}/labelrank-config.cmake
  ${PROJECT_BINARY_DIR}/labelrank-config-version.cmake
  DESTINATION ${package_directory})
