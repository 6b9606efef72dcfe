# The Python package: as the README installs it, and at both ends of the versions that it declares.

readme_command=$(grep -m1 '^pip install .*pytest' README.md | sed 's/ *#.*//')

step_package() {
  python3 -m venv "$ci/venv"
  need_compiler
  PATH=$ci/venv/bin:$PATH SKBUILD_BUILD_DIR=build/ci/python SKBUILD_CMAKE_DEFINE=MDCRBM_WERROR=ON \
    bash -c "${readme_command%%&&*}"
}

need_package() {
  need package
  PATH=$ci/venv/bin:$PATH
}

step_tests() {
  need debian
  need_package
  [[ -n ${MDCRBM_DATA:-} ]] || left_out "tests: those on real surveys, since MDCRBM_DATA is not set"
  PYTEST_ADDOPTS+=" -n $(nproc) --dist loadfile" bash -c "${readme_command#*&&}"
}

step_sdist() {
  need tools
  rm -rf "$ci/dist"
  python -m build --quiet --installer uv --sdist --outdir "$ci/dist" .
}

# Builds the sdist for the Python $1 and tries it. Further arguments go to the installer.
try_sdist() {
  local folder=$ci/$step python=$ci/$step/venv/bin/python
  rm -rf "$folder"
  uv venv -q --python "$1" "$folder/venv"
  uv pip install -q --python "$python" "${@:2}" -r pyproject.toml --extra test --group build
  need sdist
  # After `package`, ccache has all but the bindings.
  if ((whole)); then need package; fi
  need_compiler
  tar -xzf "$ci"/dist/*.tar.gz -C "$folder" --strip-components 1
  cd "$folder" || exit
  uv pip install -q --python "$python" --no-deps --no-build-isolation --no-cache . \
    -C build-dir=build/ci/python -C cmake.define.MDCRBM_WERROR=ON -C cmake.define.MDCRBM_CUDA=OFF \
    -C cmake.define.CMAKE_PROJECT_INCLUDE="$root/.ci/plain_bindings.cmake"
  venv/bin/mdcrbm demo -n 3000 -o demo.html | grep Fitted
  "$python" -m pytest -m "not slow" --one-in "${MDCRBM_ONE_IN:-6}"
}

step_lowest() {
  need tools
  grep -oE '"[a-z][a-z0-9-]*(\[[a-z,]*\])?>=[0-9.]+"' pyproject.toml |
    sed -E 's/"//g; s/\[.*\]//; s/>=/==/' >"$ci/lowest.txt"
  try_sdist "$ci/tools/bin/python" --constraint "$ci/lowest.txt"
}

step_newest() {
  from_conda python
  need tools
  "$ci/conda-python/bin/python" --version
  try_sdist "$ci/conda-python/bin/python"
}
