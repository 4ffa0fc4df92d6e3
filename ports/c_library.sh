# shellcheck shell=bash disable=SC2154
# What the ports to another C library share: sources.sh, but with shared libraries, as specs load some through the FFI.
# shellcheck source=ports/sources.sh
source "$ports/sources.sh"

archive() {
  # shellcheck disable=SC2086
  printf '%s\0' "${@:3}" | xargs -0 -n 1 -P "$(nproc)" "$tools/bin/cc" -c -w -fPIC $2
  "$tools/bin/cc" -shared "-Wl,-soname,lib$1.so" -o "$tools/usr/lib/lib$1.so" ./*.o -lm
  describe "$1" "-l$1"
}

make_xxhash() { archive xxhash '' xxhash.c && headers xxhash.h && describe libxxhash ''; }

make_libstb() {
  archive stb "-xc $(printf -- '-DSTB_%s_IMPLEMENTATION ' IMAGE IMAGE_WRITE TRUETYPE)" stb_{image,image_write,truetype}.h
  headers stb_{image_write,truetype}.h
}
