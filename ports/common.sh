# shellcheck shell=bash
# What the ports share. A port is a script in this folder, which ./dev calls as:
#
#   ports/NAME packages      prints the Debian packages that it needs
#   ports/NAME tools         makes its libraries in build-ports/NAME, unless they are up to date
#   ports/NAME run COMMAND   runs a command for which the port's programs start, and `cc` builds for the port
#
# ports/NAME.cmake is its toolchain file. The script sets `packages`, defines `make_tools` and `run`, and calls `main`.
set -euo pipefail

ports=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
port=$(basename "$0")
tools=$(dirname "$ports")/build-ports/$port
packages=()

# private_apt ARCHITECTURE deb|deb-src ARGS: apt-get on the system's Debian archives, with lists of its own in $tools,
# and as if nothing were installed.
private_apt() {
  local apt=$tools/apt site
  local options=(-qq -o "APT::Architecture=$1" -o "APT::Architectures::=$1" -o APT::Sandbox::User=root
    -o "Dir::State::Lists=$apt/lists" -o "Dir::State::status=$apt/status" -o "Dir::Cache=$apt"
    -o "Dir::Etc::sourcelist=$apt/sources.list" -o Dir::Etc::sourceparts=-)
  if [[ ! -d $apt ]]; then
    mkdir -p "$apt/lists/partial" "$apt/archives/partial"
    touch "$apt/status"
    # shellcheck disable=SC2016
    apt-get indextargets --format '$(REPO_URI) $(RELEASE) main' 'Label: Debian' 'Component: main' | sort -u |
      while read -r site; do echo "$2 $site"; done >"$apt/sources.list"
    apt-get "${options[@]}" update
  fi
  apt-get "${options[@]}" "${@:3}"
}

# as_cc WORD...: makes $tools/bin/cc, which runs these words with its arguments.
as_cc() {
  mkdir -p "$tools/bin"
  printf '#!/usr/bin/env bash\nexec %s"$@"\n' "$(printf '%q ' "$@")" >"$tools/bin/cc"
  chmod +x "$tools/bin/cc"
}

main() {
  local recipe
  case ${1:-} in
    packages) printf '%s\n' "${packages[@]}" ;;
    tools)
      recipe=$(declare -f | cksum)
      if grep -qsxF "$recipe" "$tools/made"; then return; fi
      echo "dev: making the tools for $port in build-ports/" >&2
      rm -rf "$tools"
      mkdir -p "$tools"
      tools=$(realpath "$tools")
      cd "$tools"
      make_tools >&2
      echo "$recipe" >"$tools/made"
      ;;
    run) PATH=$tools/bin:$PATH && run "${@:2}" ;;
    *) echo "Usage: ports/$port packages|tools|run COMMAND" >&2 && exit 2 ;;
  esac
}
