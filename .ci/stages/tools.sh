# What the stages run on. None of these is a stage itself.

pinned_python=python$(<.python-version)

debian_install() {
  dpkg -s "$@" >/dev/null 2>&1 && return
  if ! have apt-get || ((EUID != 0)); then skip "only root on Debian can install $*"; fi
  [[ -e $ci/log/updated ]] || { apt-get update -qq && touch "$ci/log/updated"; }
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
    -o Dpkg::Options::=--force-unsafe-io "$@"
}

# This comes first and alone, so that compiling can start while the rest is installed.
step_ccache() { debian_install ccache; }

step_debian() {
  need ccache
  debian_install chromium clang g++-aarch64-linux-gnu g++-mingw-w64-x86-64-posix libbenchmark-dev \
    libc++-dev libc++abi-dev libclang-rt-dev qemu-user wine wine64
}

step_tools() {
  if [[ ! -d $ci/tools ]]; then
    "$pinned_python" -m venv "$ci/tools"
    pip install --upgrade pip
  fi
  pip install --group ci
}

need_compiler() {
  need ccache tools
  if have ccache; then export CMAKE_CXX_COMPILER_LAUNCHER=ccache; fi
}

# Installs a package of conda-forge into build/ci/conda-$1.
from_conda() {
  require micromamba
  [[ -d $ci/conda-$1 ]] ||
    flock "$ci/log/conda.lock" micromamba create -qy -p "$ci/conda-$1" -c conda-forge "${2:-$1}"
}
