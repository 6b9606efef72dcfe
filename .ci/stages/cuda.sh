# The checks of the CUDA back end that need no GPU.

configure() {
  cmake -S . -B "$ci/$step" -G Ninja --log-level=ERROR -DMDCRBM_WERROR=ON "$@" >/dev/null
}
build_target() { cmake --build "$ci/$step" --target "$1" -- --quiet; }

check_the_installed_module() {
  python - <<'END'
import struct

from mdcrbm._base import cuda

assert cuda.build_record() == "built for sm_75, sm_80, sm_90", cuda.build_record()
# Each entry of a fat binary gives its kind, 2 for machine code, and its architecture.
module, found = (cuda.FOLDER / "libmdcrbm_cuda.so").read_bytes(), set()
for binary in module.split(b"\x50\xed\x55\xba\x01\x00\x10\x00")[1:]:
    at, end = 8, 8 + struct.unpack_from("<Q", binary)[0]
    while at < min(end, len(binary) - 32):
        kind, header, size, architecture = struct.unpack_from("<H2xIQ12xI", binary, at)
        found |= {architecture} if kind == 2 and size > 50_000 else set()
        at += header + size
assert found == {75, 80, 90}, found
END
}

check_builds_without_it() {
  local case folder=$ci/cuda
  rm -rf "$folder"
  mkdir "$folder"
  printf '#!/bin/sh\necho "nvcc fatal : on purpose"\nexit 1\n' >"$folder/nvcc"
  chmod +x "$folder/nvcc"

  configure -DMDCRBM_PYTHON=ON -Dpybind11_DIR="$(python -m pybind11 --cmakedir)" \
    -DMDCRBM_NVCC="$folder/nvcc" -DMDCRBM_CUDA=ON
  if build_target mdcrbm_cuda >"$folder/log" 2>&1; then
    echo "A failing nvcc did not stop a build with CUDA ON."
    exit 1
  fi
  grep -q 'on purpose' "$folder/log"
  for case in 'AUTO:nvcc failed .*on purpose' 'OFF:MDCRBM_CUDA was OFF'; do
    configure -DMDCRBM_CUDA="${case%%:*}"
    build_target mdcrbm_cuda >/dev/null 2>&1
    rm -rf "$folder/site"
    cmake -DCMAKE_INSTALL_PREFIX="$folder/site" -P "$folder/cpp/cuda/cmake_install.cmake" >/dev/null
    grep -q "^not built: ${case#*:}" "$folder/site/mdcrbm/cuda_build.txt"
    [[ ! -e $folder/site/mdcrbm/libmdcrbm_cuda.so ]]
  done
}

step_cuda() {
  need tools
  check_builds_without_it
  have nvcc || skip "what nvcc compiles, since it is not installed"
  nvcc -std=c++17 -arch=sm_75 -Icpp/src -Icpp/cuda cpp/tests/test_gpu_calls.cu -o "$ci/cuda/test_gpu_calls"
  "$ci/cuda/test_gpu_calls"
  need_package
  check_the_installed_module
}

# With MDCRBM_DEVICE, a module that cannot be used is an error and not a reason to skip.
use_emulator() {
  [[ $(uname -m) == x86_64 ]] || skip "the emulator needs x86-64"
  need_compiler
  configure
  build_target "mdcrbm_cuda_$step"
  need_package
  export MDCRBM_CUDA_MODULE=$ci/$step/cpp/libmdcrbm_cuda_$step.so MDCRBM_DEVICE=cuda
  export MDCRBM_CUDA_TEST_DIVISOR=30
}

step_emulated() {
  use_emulator
  pytest -k cuda --ignore tests/core/test_cuda.py tests/core tests/queries/test_likelihood.py
}

step_sanitised() {
  use_emulator
  # The sanitiser needs the C++ library loaded before Python, to follow exceptions.
  LD_PRELOAD="$(g++ -print-file-name=libasan.so) $(g++ -print-file-name=libstdc++.so)" \
    ASAN_OPTIONS=detect_leaks=0:detect_stack_use_after_return=0 pytest --capture=sys tests/core/test_cuda.py
}
