# The CUDA back end. CMake's own CUDA language is not used, because with it an nvcc that fails on
# our source would fail the whole build.
set(MDCRBM_CUDA_ARCHITECTURES "75;80;90" CACHE STRING "Compute capabilities to build for, lowest first")
set(module ${PROJECT_BINARY_DIR}/cpp/libmdcrbm_cuda.so)
# What was built, or why nothing was, for `mdcrbm info`.
set(record ${PROJECT_BINARY_DIR}/cpp/cuda_build.txt)
string(TOUPPER "${MDCRBM_CUDA}" wanted)
find_program(MDCRBM_NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda PATH_SUFFIXES bin)

if(NOT wanted MATCHES "^(AUTO|ON|OFF)$")
  message(FATAL_ERROR "MDCRBM_CUDA must be AUTO, ON or OFF, not ${MDCRBM_CUDA}")
elseif(wanted STREQUAL "OFF")
  set(obstacle "MDCRBM_CUDA was OFF")
elseif(NOT MDCRBM_NVCC)
  set(obstacle "nvcc was not found")
elseif(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR CMAKE_CROSSCOMPILING)
  set(obstacle "it needs a native build on Linux")
elseif(wanted STREQUAL "AUTO" AND NOT MDCRBM_PYTHON)
  set(obstacle "only the Python package loads it")
endif()

if(obstacle AND wanted STREQUAL "ON")
  message(FATAL_ERROR "MDCRBM_CUDA is ON, but ${obstacle}")
elseif(obstacle)
  file(REMOVE ${module})
  file(WRITE ${record} "not built: ${obstacle}\n")
  add_custom_target(mdcrbm_cuda)
else()
  # A build of the kernels that has since been turned off has left its record behind.
  if(NOT EXISTS ${module})
    file(REMOVE ${record})
  endif()
  file(GLOB headers *.h ../src/backend/*.h ../src/backend/maths/*.h)
  list(JOIN MDCRBM_CUDA_ARCHITECTURES "," architectures)
  add_custom_command(OUTPUT ${record} BYPRODUCTS ${module}
    COMMAND ${CMAKE_COMMAND} -Dnvcc=${MDCRBM_NVCC} -Dhost=${CMAKE_CXX_COMPILER}
      -Darchitectures=${architectures} -Dwanted=${wanted} -Dwerror=${MDCRBM_WERROR}
      -Dmodule=${module} -Drecord=${record} -P ${CMAKE_CURRENT_SOURCE_DIR}/compile.cmake
    DEPENDS backend.cpp compile.cmake exports.map ${headers}
    COMMENT "Building the CUDA back end" VERBATIM)
  add_custom_target(mdcrbm_cuda ALL DEPENDS ${record})
endif()
if(MDCRBM_PYTHON)
  install(FILES ${record} DESTINATION mdcrbm)
  install(PROGRAMS ${module} DESTINATION mdcrbm OPTIONAL)
endif()

# The same kernels on the host, for tests. These are built only when asked for by name.
foreach(target mdcrbm_cuda_emulated mdcrbm_cuda_sanitised)
  add_library(${target} MODULE EXCLUDE_FROM_ALL backend.cpp emulator.cpp)
  set_target_properties(${target} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/cpp)
  target_include_directories(${target} PRIVATE ../src)
  # The emulator switches stacks behind the back of a shadow stack.
  target_compile_options(${target} PRIVATE -O2 -fno-math-errno -fcf-protection=none)
endforeach()
set(sanitisers -fsanitize=address,undefined -fno-sanitize-recover=all)
target_compile_options(mdcrbm_cuda_sanitised PRIVATE -O1 -g1 ${sanitisers})
target_link_options(mdcrbm_cuda_sanitised PRIVATE ${sanitisers})
