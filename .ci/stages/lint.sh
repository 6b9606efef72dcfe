# Linters of the Python, the C++ and the workflow.

step_lint() {
  need package
  uv pip install -q --python "$ci/venv/bin/python" types-tqdm
  .ci/lint --python-executable "$ci/venv/bin/python"
}

step_tidy() {
  need tools
  local folder flags
  rm -rf "$ci/tidy"
  mkdir "$ci/tidy"
  cp .clang-tidy "$ci/tidy"
  # Most of the time goes on Eigen, pybind11 and JSON, so each folder is checked as one file. Under
  # this name, the analyser also looks into what a file includes.
  for folder in $(find cpp/src cpp/bindings -name '*.cpp' -printf '%h\n' | sort -u); do
    printf '#include "%s"  // NOLINT(bugprone-suspicious-include)\n' "$root/$folder"/*.cpp \
      >"$ci/tidy/UnifiedSource-${folder//\//-}.cpp"
  done
  flags=(-std=c++17 -Icpp/src -Icpp/include -isystem cpp/third_party -isystem cpp/third_party/eigen
    -include .ci/apple_integers.h '-DMODULE_FOLDER=""')
  # The analyser spends its whole allowance on nearly every function, mostly inside those libraries.
  flags+=(-Xclang -analyzer-config -Xclang max-nodes=15000)
  for folder in $(python -m pybind11 --includes); do flags+=(-isystem "${folder#-I}"); done
  tidy() { xargs -0 -P 2 -I{} clang-tidy --quiet "$@" {} -- "${flags[@]}"; }
  printf '%s\0' "$ci"/tidy/*.cpp cpp/cuda/*.cpp | tidy
  # These run under the sanitisers or are only timed, so they are spared the analyser.
  printf '%s\0' cpp/tests/*.cpp examples/embed/*.cpp | tidy '--checks=-clang-analyzer-*'
  need debian
  [[ -e /usr/include/benchmark/benchmark.h ]] || skip "bench/micro, which needs Google Benchmark"
  printf '%s\0' bench/micro/*.cpp | tidy '--checks=-clang-analyzer-*'
}

step_workflow() {
  from_conda actionlint
  "$ci/conda-actionlint/bin/actionlint" .github/workflows/*.yml
}
