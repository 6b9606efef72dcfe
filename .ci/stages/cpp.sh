# The C++ without Python: in each way that embedders can build it, and for other systems.

# Builds the source folder $1 in build/ci/$2.
build() {
  cmake -S "$1" -B "$ci/$2" -G Ninja --log-level=WARNING "${@:3}" >/dev/null
  cmake --build "$ci/$2" -j 2 -- --quiet
}
strict=(-DMDCRBM_TESTS=ON -DMDCRBM_WERROR=ON)
# For builds that share no object with the package: only the flags given, and a unit per folder.
cheap=(-DCMAKE_BUILD_TYPE=None -DCMAKE_UNITY_BUILD=ON)

run_tests() { ctest --test-dir "$ci/$1" --output-on-failure -j 2 --no-tests=error "${@:2}"; }

# Installs this stage's build, and builds the examples against that.
build_examples() {
  cmake --install "$ci/$step" --prefix "$ci/$step-préfixe" >/dev/null
  build examples/embed "$step-examples" -Dmdcrbm_DIR="$(dirname "$(find "$ci/$step-préfixe" -name mdcrbmConfig.cmake)")" "$@"
}

step_city() {
  need_package
  python -c "import mdcrbm as m; m.RBM(16, epochs=3).fit(m.datasets.simulated_city(3000)).save('build/ci/city.safetensors')"
}

# Runs the examples in the folder $1, through any further arguments.
run_examples() {
  MDCRBM_ISA=baseline "${@:2}" "$1/draw${suffix:-}" tests/stored/version_1_linked.safetensors 200 1
  MDCRBM_ISA=baseline "${@:2}" "$1/simulate${suffix:-}" build/ci/city.safetensors 500 3
}

# The Python tests hold the examples to Python. Here each other build must agree with `shared`.
compare_examples() {
  need shared
  run_examples "$@" | diff --strip-trailing-cr "$ci/examples.txt" -
}

step_shared() {
  # After `package`, ccache has all but the tests.
  need city debian
  need_compiler
  local timed=ON
  [[ -e /usr/include/benchmark/benchmark.h ]] || { timed=OFF; left_out "shared: bench/micro, which needs Google Benchmark"; }
  build . shared "${strict[@]}" -DCMAKE_UNITY_BUILD=ON -DMDCRBM_BENCHMARKS=$timed
  run_tests shared
  build_examples
  run_examples "$ci/shared-examples" >"$ci/examples.txt"
  [[ $timed == OFF ]] || "$ci/shared/bench/micro/bench_agent" "$ci/city.safetensors" --benchmark_min_time=0.001
}

# A static library, under the address and undefined-behaviour sanitisers.
step_address() {
  need_compiler
  local sanitise=-fsanitize=address,undefined
  build . address "${strict[@]}" "${cheap[@]}" -DMDCRBM_STATIC_ISA=baseline \
    "-DCMAKE_CXX_FLAGS=-Og $sanitise -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS"
  run_tests address
  build_examples "-DCMAKE_EXE_LINKER_FLAGS=$sanitise"
  compare_examples "$ci/address-examples"
}

# As near to macOS as Linux gets: Clang, libc++ and no OpenMP. The thread sanitiser cannot see into
# OpenMP, so it runs here. The examples take us in by add_subdirectory.
step_clang() {
  need debian
  need_compiler
  local flags=(-stdlib=libc++) folder
  clang++ "${flags[@]}" -fsanitize=thread -include vector -x c++ -o "$ci/probe" - <<<'int main() {}' ||
    skip "it needs Clang with libc++ and the thread sanitiser"
  CXX=clang++ build examples/embed clang -DMDCRBM_SOURCE="$root" "${strict[@]}" "${cheap[@]}" \
    -DMDCRBM_OPENMP=OFF -DMDCRBM_STATIC_ISA=baseline "-DCMAKE_CXX_FLAGS=-O1 -fsanitize=thread ${flags[*]}"
  run_tests clang/mdcrbm -E 'allocations|damage'
  for folder in $(python -m pybind11 --includes); do flags+=(-isystem "${folder#-I}"); done
  printf '#include "%s"\n' cpp/bindings/*.cpp |
    clang++ -std=c++17 -fsyntax-only -Wall -Wextra -Werror -I. -Icpp/src "${flags[@]}" -x c++ -
  compare_examples "$ci/clang"
}

step_arm() {
  need debian
  need_compiler
  require aarch64-linux-gnu-g++ qemu-aarch64
  build . arm "${strict[@]}" "${cheap[@]}" -DCMAKE_CXX_FLAGS=-Og -DMDCRBM_OPENMP=OFF \
    -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ \
    "-DCMAKE_CROSSCOMPILING_EMULATOR=qemu-aarch64;-L;/usr/aarch64-linux-gnu"
  run_tests arm -E damage
}

# The DLL and every module by MinGW, run under Wine on models that Python saved on Linux.
step_windows() {
  need debian
  need_compiler
  local mingw=x86_64-w64-mingw32 suffix=.exe
  local target=(-DCMAKE_SYSTEM_NAME=Windows -DCMAKE_SYSTEM_PROCESSOR=AMD64 -DCMAKE_EXE_LINKER_FLAGS=-static
    "-DCMAKE_CXX_COMPILER=$mingw-g++-posix")
  require $mingw-g++-posix
  build . windows "${strict[@]}" "${cheap[@]}" "${target[@]}" -DCMAKE_CXX_FLAGS=-Og \
    -DCMAKE_CROSSCOMPILING_EMULATOR=wine
  build_examples "${target[@]}" -DCMAKE_C_COMPILER=$mingw-gcc-posix \
    -DCMAKE_RUNTIME_OUTPUT_DIRECTORY="$ci/windows-préfixe/bin"
  have wine || skip "running what it compiled, since wine is not installed"
  # A prefix links to the root folder, so it is kept out of the checkout.
  WINEPREFIX=$(mktemp -d)
  export WINEPREFIX WINEDEBUG=-all WINEDLLOVERRIDES='mscoree,mshtml,winemenubuilder.exe=' LC_ALL=C.UTF-8
  trap 'wineserver --kill || true; rm -rf "$WINEPREFIX"' EXIT
  wineserver --persistent
  wine wineboot --init
  run_tests windows -E damage
  compare_examples "$ci/windows-préfixe/bin" wine
}
