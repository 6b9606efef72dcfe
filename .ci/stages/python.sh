# The Python package: as the README installs it, and from the sdist on the newest Python.

readme_command=$(grep -m1 '^pip install .*pytest' README.md | sed 's/ *#.*//')

step_package() {
  "$pinned_python" -m venv "$ci/venv"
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
  uv pip install -q --python "$ci/venv/bin/python" -r pyproject.toml --extra simulators
  PYTEST_ADDOPTS+=" -n $(OMP_NUM_THREADS='' nproc) --dist loadfile" bash -c "${readme_command#*&&}"
}

# A library without a wheel for this Python is compiled, as it is for its users.
step_newest() {
  local version=3.15 folder=$ci/newest python=$ci/newest/venv/bin/python
  PYENV_VERSION=$version python$version --version || skip "Python $version is not installed"
  need tools
  rm -rf "$folder"
  PYENV_VERSION=$version python$version -m venv --without-pip "$folder/venv"
  uv pip install -q --python "$python" -r pyproject.toml --extra test --group build
  python -m build --quiet --no-isolation --sdist --outdir "$folder" .
  need_compiler
  cd "$folder" || exit
  tar -xzf ./*.tar.gz --strip-components 1
  uv pip install -q --python "$python" --no-deps --no-build-isolation --no-cache . \
    -C build-dir=build/ci/python -C cmake.define.MDCRBM_WERROR=ON -C cmake.define.MDCRBM_CUDA=OFF \
    -C cmake.define.CMAKE_PROJECT_INCLUDE="$root/.ci/plain_bindings.cmake"
  venv/bin/mdcrbm demo -n 3000 -o demo.html | grep Fitted
  "$python" -m pytest -m "not slow" --one-in "${MDCRBM_ONE_IN:-6}" --ignore tests/model/test_pickles.py
  "$python" -m pytest tests/model/test_pickles.py
}
