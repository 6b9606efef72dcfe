include(platform.cmake)

# The modules must lie beside whatever loads them. As an expression, the folder is the same for
# every configuration of Visual Studio and Xcode.
set(module_folder $<1:${CMAKE_CURRENT_BINARY_DIR}>)
if(MDCRBM_PYTHON)
  set(module_destination mdcrbm)
  set(library_destination mdcrbm)
  set(include_destination mdcrbm/include)
  set(cmake_destination mdcrbm/cmake)
else()
  include(GNUInstallDirs)
  set(module_destination ${CMAKE_INSTALL_${shared_library_folder}})
  set(library_destination ${CMAKE_INSTALL_LIBDIR})
  set(include_destination ${CMAKE_INSTALL_INCLUDEDIR})
  set(cmake_destination ${CMAKE_INSTALL_LIBDIR}/cmake/mdcrbm)
endif()

# Everything that does not depend on the instruction set.
file(GLOB host_sources CONFIGURE_DEPENDS
  src/backend/*.cpp src/choice/*.cpp src/file/*.cpp src/model/*.cpp src/population/*.cpp
  src/queries/*.cpp)
add_library(mdcrbm_host OBJECT ${host_sources})
target_include_directories(mdcrbm_host PUBLIC src)
target_include_directories(mdcrbm_host SYSTEM PRIVATE third_party)
target_link_libraries(mdcrbm_host PUBLIC ${CMAKE_DL_LIBS})
# Numbers must decode alike in every build, and whatever flags an embedder has.
target_compile_options(mdcrbm_host PRIVATE ${exact_arithmetic})
# With CMAKE_UNITY_BUILD, each folder is one translation unit.
set_target_properties(mdcrbm_host PROPERTIES UNITY_BUILD_MODE GROUP)
foreach(source IN LISTS host_sources)
  cmake_path(GET source PARENT_PATH folder)
  cmake_path(GET folder FILENAME folder)
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder})
endforeach()
set_source_files_properties(src/backend/platform.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

file(GLOB cpu_sources CONFIGURE_DEPENDS src/cpu/*.cpp)
# The choice models' kernels share nothing with the rest, and so compile apart.
file(GLOB choice_kernel_sources CONFIGURE_DEPENDS src/cpu/choice/*.cpp)
set_source_files_properties(${choice_kernel_sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
list(APPEND cpu_sources ${choice_kernel_sources})

add_custom_target(mdcrbm_modules)

# One module per instruction set, from the same source. See src/backend/backend.h for the reason.
function(add_cpu_backend name)
  set(target mdcrbm_${name})
  if(NOT MDCRBM_STATIC_ISA)
    add_library(${target} MODULE ${cpu_sources} $<$<PLATFORM_ID:Windows>:src/backend/backend.def>)
    set_target_properties(${target} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${module_folder})
    export_only(${target} mdcrbm_backend)
    link_runtime(${target})
    add_dependencies(mdcrbm_modules ${target})
    install(TARGETS ${target} LIBRARY DESTINATION ${module_destination})
  elseif(name STREQUAL MDCRBM_STATIC_ISA)
    add_library(${target} OBJECT ${cpu_sources})
    target_compile_definitions(mdcrbm_host PRIVATE MDCRBM_LINKED_ISA="${name}")
  else()
    return()
  endif()
  # One translation unit parses Eigen once and lets the kernels inline into each other.
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_include_directories(${target} PRIVATE src)
  target_include_directories(${target} SYSTEM PRIVATE third_party/eigen)
  target_compile_definitions(${target} PRIVATE EIGEN_DONT_PARALLELIZE)
  # A multiply and an add are fused only where the source says so. Otherwise the compiler could
  # round a row differently according to its place in a loop.
  target_compile_options(${target} PRIVATE ${exact_arithmetic} ${kernel_flags} ${${name}_flags})
  target_link_libraries(${target} PRIVATE ${openmp})
endfunction()

add_cpu_backend(baseline)
if(MDCRBM_X86)
  add_cpu_backend(avx2)
  add_cpu_backend(avx512)
  target_compile_definitions(mdcrbm_host PRIVATE MDCRBM_X86)
endif()
if(MDCRBM_STATIC_ISA AND (MDCRBM_PYTHON OR NOT TARGET mdcrbm_${MDCRBM_STATIC_ISA}))
  message(FATAL_ERROR "MDCRBM_STATIC_ISA must name an instruction set of this target, without Python")
endif()

if(MDCRBM_PYTHON)
  set(PYBIND11_FINDPYTHON ON)
  find_package(pybind11 CONFIG REQUIRED)
  file(GLOB binding_sources CONFIGURE_DEPENDS bindings/*.cpp)
  pybind11_add_module(_core NO_EXTRAS ${binding_sources})
  set_target_properties(_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_link_libraries(_core PRIVATE mdcrbm_host)
  link_runtime(_core)
  add_dependencies(_core mdcrbm_modules)
  install(TARGETS _core LIBRARY DESTINATION mdcrbm)
endif()

add_subdirectory(cuda)
add_subdirectory(src/library)

if(MDCRBM_TESTS OR MDCRBM_FUZZER)
  add_subdirectory(tests)
endif()
