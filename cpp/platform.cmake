# The flags that differ by compiler or system. src/backend/platform.h does the same for the source.
include(CheckCXXSourceCompiles)

# The compiler is asked, since CMAKE_SYSTEM_PROCESSOR names the host when macOS or MSVC builds for another.
check_cxx_source_compiles("
  #if !defined(__x86_64__) && !defined(_M_X64)
  #error
  #endif
  int main() {}" MDCRBM_X86)

# The instruction sets must match the tests in src/backend/platform.cpp.
if(MSVC)
  # The warnings left out are on narrowing conversions, which GCC's -Wextra allows too.
  add_compile_options(/W3 /wd4244 /wd4267 /wd4305 /utf-8 /permissive- /Zc:__cplusplus /bigobj
    $<$<BOOL:${MDCRBM_WERROR}>:/WX>)
  add_compile_definitions(_CRT_SECURE_NO_WARNINGS)
  # From Visual Studio 2022 on, this fuses no multiply and add. clang-cl needs telling.
  set(exact_arithmetic /fp:precise $<$<CXX_COMPILER_ID:Clang>:/clang:-ffp-contract=off>)
  set(kernel_flags "")
  set(avx2_flags /arch:AVX2)
  set(avx512_flags /arch:AVX512)
else()
  add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wno-psabi $<$<BOOL:${MDCRBM_WERROR}>:-Werror>)
  set(exact_arithmetic -fno-fast-math -ffp-contract=off)
  # GCC warns whenever a vector type is a template argument, which is how Eigen's packets work.
  set(kernel_flags -fno-math-errno -Wno-ignored-attributes)
  set(avx2_flags -mavx2 -mfma)
  if(MINGW AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    add_compile_options(-Wa,-mbig-obj)
    # GCC spills wide registers as if Windows aligned the stack to them, which it does not.
    list(APPEND avx2_flags -Wa,-muse-unaligned-vector-move)
  endif()
  # GCC 12 reports the deliberately undefined values in its own AVX-512 headers.
  set(avx512_flags ${avx2_flags} -mavx512f -mavx512dq -mavx512vl -mprefer-vector-width=512
    $<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized> $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
endif()

set(openmp "")
if(MDCRBM_OPENMP)
  find_package(OpenMP COMPONENTS CXX)
endif()
if(MDCRBM_OPENMP AND OpenMP_CXX_FOUND)
  set(openmp OpenMP::OpenMP_CXX)
  if(MINGW)
    # CMake would name the DLL, where link_runtime needs the compiler to choose.
    set_target_properties(${openmp} PROPERTIES INTERFACE_LINK_LIBRARIES ${OpenMP_CXX_FLAGS})
  endif()
endif()

# File names must match module_path in src/backend/platform.cpp.
if(WIN32)
  set(CMAKE_SHARED_LIBRARY_PREFIX "")
  set(CMAKE_SHARED_MODULE_PREFIX "")
  set(shared_library_folder BINDIR)
else()
  set(shared_library_folder LIBDIR)
endif()

# Hides all symbols but those that match, the standard library's templates too. The loader would
# otherwise share them between instruction sets. Windows exports only what it is told to.
function(export_only target pattern)
  if(APPLE)
    target_link_options(${target} PRIVATE LINKER:-exported_symbol,_${pattern})
  elseif(NOT WIN32)
    set(script ${CMAKE_CURRENT_BINARY_DIR}/${target}.map)
    file(CONFIGURE OUTPUT ${script} CONTENT "{ global: ${pattern}; local: *; };\n")
    target_link_options(${target} PRIVATE LINKER:--version-script=${script})
  endif()
endfunction()

# Neither Python nor our loader looks on PATH, where MinGW keeps its own libraries.
function(link_runtime target)
  if(MINGW)
    target_link_options(${target} PRIVATE -static)
  endif()
endfunction()
