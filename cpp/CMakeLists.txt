add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wno-psabi $<$<BOOL:${MDCRBM_WERROR}>:-Werror>)

if(MDCRBM_OPENMP)
  find_package(OpenMP COMPONENTS CXX)
endif()
set(openmp "")
if(MDCRBM_OPENMP AND OpenMP_CXX_FOUND)
  set(openmp OpenMP::OpenMP_CXX)
endif()

# The modules must lie beside whatever loads them.
set(module_folder ${CMAKE_CURRENT_BINARY_DIR})
if(MDCRBM_PYTHON)
  set(library_destination mdcrbm)
  set(include_destination mdcrbm/include)
  set(cmake_destination mdcrbm/cmake)
else()
  include(GNUInstallDirs)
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
target_compile_options(mdcrbm_host PRIVATE -ffp-contract=off -fno-fast-math)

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
    add_library(${target} MODULE ${cpu_sources})
    set_target_properties(${target} PROPERTIES SUFFIX .so LIBRARY_OUTPUT_DIRECTORY ${module_folder})
    if(NOT APPLE)
      target_link_options(${target} PRIVATE
        LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/src/backend/backend.map)
    endif()
    add_dependencies(mdcrbm_modules ${target})
    install(TARGETS ${target} LIBRARY DESTINATION ${library_destination})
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
  target_compile_options(${target} PRIVATE -fno-fast-math -ffp-contract=off -fno-math-errno ${ARGN})
  # GCC warns whenever a vector type is a template argument, which is how Eigen's packets work.
  target_compile_options(${target} PRIVATE -Wno-ignored-attributes)
  target_link_libraries(${target} PRIVATE ${openmp})
endfunction()

add_cpu_backend(baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|amd64|AMD64)$")
  add_cpu_backend(avx2 -mavx2 -mfma)
  # GCC 12 reports the deliberately undefined values in its own AVX-512 headers.
  add_cpu_backend(avx512 -mavx2 -mfma -mavx512f -mavx512dq -mavx512vl -mprefer-vector-width=512
    $<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized> $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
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
  add_dependencies(_core mdcrbm_modules)
  install(TARGETS _core LIBRARY DESTINATION mdcrbm)
endif()

add_subdirectory(cuda)
add_subdirectory(src/library)

if(MDCRBM_TESTS OR MDCRBM_FUZZER)
  add_subdirectory(tests)
endif()
