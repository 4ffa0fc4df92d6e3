# shellcheck shell=bash
# A player's machine, for trying a shipped game: Debian's LÖVE and a shell, with no compiler and none of Neap's
# libraries but those that LÖVE needs. It is no port, as nothing is built for it. `run FOLDER COMMAND` runs a command
# there, with the folder as /home.
# shellcheck source=ports/common.sh
source "$(dirname "$0")/common.sh"
tools=${tools%.sh}

make_tools() {
  local file
  private_apt "$(dpkg --print-architecture)" deb install -y --download-only --no-install-recommends love dash coreutils
  mkdir -p root/{dev,home,proc,tmp}
  for file in apt/archives/*.deb; do dpkg-deb -x "$file" root; done
  rm -r apt
  # The package's own script would make this link.
  if [[ ! -e root/usr/bin/love ]]; then ln -sr root/usr/bin/love-* root/usr/bin/love; fi
}

run() {
  # shellcheck disable=SC2016
  exec unshare --map-root-user --mount bash -ec '
    mount --rbind /dev "$1/dev"
    mount --rbind /proc "$1/proc"
    mount -t tmpfs none "$1/tmp"
    mount --bind "$2" "$1/home"
    exec env -i HOME=/home PATH=/usr/bin:/bin "$(command -v unshare)" "--root=$1" --wd=/home "${@:3}"' - "$tools/root" "$@"
}

main "$@"
