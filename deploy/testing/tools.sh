# Sourced by the scripts beside it. It installs tools once, where the tests keep their servers.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/tailrace-servers

fail() {
  echo "$*" >&2
  exit 1
}

# install_conda NAME PROOF PACKAGE... fills the cache's folder NAME, unless it has the file PROOF.
install_conda() {
  local prefix=$cache/$1 proof=$2
  shift 2
  [ ! -e "$prefix/$proof" ] || return 0
  command -v micromamba >/dev/null || fail "put micromamba on PATH: it installs $*"
  echo "Installing $prefix (first use only)" >&2
  micromamba create -y -q -p "$prefix" -c conda-forge "$@" >&2
}
