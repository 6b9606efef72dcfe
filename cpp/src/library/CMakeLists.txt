# The library for embedders: mdcrbm::mdcrbm.
include(CMakePackageConfigHelpers)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
if(MDCRBM_STATIC_ISA)
  add_library(mdcrbm STATIC ${sources} $<TARGET_OBJECTS:mdcrbm_host> $<TARGET_OBJECTS:mdcrbm_${MDCRBM_STATIC_ISA}>)
  target_link_libraries(mdcrbm PRIVATE ${CMAKE_DL_LIBS} ${openmp})
else()
  add_library(mdcrbm SHARED ${sources})
  target_link_libraries(mdcrbm PRIVATE mdcrbm_host)
  add_dependencies(mdcrbm mdcrbm_modules)
  export_only(mdcrbm mdcrbm_*)
  link_runtime(mdcrbm)
endif()
add_library(mdcrbm::mdcrbm ALIAS mdcrbm)
target_compile_features(mdcrbm INTERFACE cxx_std_17)
set_target_properties(mdcrbm PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${module_folder} RUNTIME_OUTPUT_DIRECTORY ${module_folder})
target_include_directories(mdcrbm PRIVATE ..
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/cpp/include> $<INSTALL_INTERFACE:${include_destination}>)
target_include_directories(mdcrbm SYSTEM PRIVATE ../../third_party)

configure_package_config_file(mdcrbmConfig.cmake.in mdcrbmConfig.cmake INSTALL_DESTINATION ${cmake_destination})
write_basic_package_version_file(mdcrbmConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(TARGETS mdcrbm EXPORT mdcrbmTargets DESTINATION ${library_destination}
  RUNTIME DESTINATION ${module_destination})
install(EXPORT mdcrbmTargets NAMESPACE mdcrbm:: DESTINATION ${cmake_destination})
install(DIRECTORY ../../include/ DESTINATION ${include_destination})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/mdcrbmConfig.cmake ${CMAKE_CURRENT_BINARY_DIR}/mdcrbmConfigVersion.cmake
  DESTINATION ${cmake_destination})
