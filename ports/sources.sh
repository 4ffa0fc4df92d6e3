# shellcheck shell=bash disable=SC2154
# Builds Neap's libraries from Debian's source packages, for a port to another C library. Each `make_NAME` starts in
# that package's source, compiles with $tools/bin/cc, and installs under $tools/usr.

# from_source PACKAGE...: in this order.
from_source() {
  local package
  mkdir -p source usr/{include,lib/{pkgconfig,lua/5.1/{system,term}},share/lua}
  ln -s /usr/share/lua/5.1 usr/share/lua/5.1
  ln -s /usr/share/luajit-* usr/share
  # Only busted needs this module, and Debian's build of it loads under either C library.
  cp /usr/lib/x86_64-linux-gnu/lua/5.1/system/core.so usr/lib/lua/5.1/system
  cd source || return
  private_apt amd64 deb-src source --download-only --only-source "$@"
  for package; do
    dpkg-source --no-check -x "$package"_*.dsc "$package" >log 2>&1
    (cd "$package" && "make_$package") >log 2>&1 &
    wait $! || { tail -n 30 log && return 1; }
  done
  cd ..
  rm -r source apt
}

# describe PKG_CONFIG_NAME LIBRARIES
describe() {
  # shellcheck disable=SC2016
  printf 'Name: %s\nDescription:\nVersion: 0\nCflags: -I${pcfiledir}/../../include\nLibs: -L${pcfiledir}/.. %s\n' \
    "$1" "$2" >"$tools/usr/lib/pkgconfig/$1.pc"
}

# archive NAME 'OPTIONS' SOURCE...: a static library.
archive() {
  # shellcheck disable=SC2086
  printf '%s\0' "${@:3}" | xargs -0 -n 1 -P "$(nproc)" "$tools/bin/cc" -c -w -fPIC -fvisibility=hidden $2
  ar rcs "$tools/usr/lib/lib$1.a" ./*.o
  describe "$1" "-l$1"
}

headers() { cp "$@" "$tools/usr/include"; }

# lua_module FILE SOURCE...
lua_module() { "$tools/bin/cc" -O1 -w -shared -fPIC -I"$tools/usr/include" -o "$tools/usr/lib/lua/5.1/$1" "${@:2}"; }

make_luajit2() {
  make -C src -j "$(nproc)" HOST_CC=gcc "CC=$tools/bin/cc" CCOPT=-O1 BUILDMODE=dynamic "PREFIX=$tools/usr" \
    TARGET_SONAME=libluajit-5.1.so libluajit.so
  cp src/libluajit.so "$tools/usr/lib/libluajit-5.1.so"
  headers src/{lua,lauxlib,lualib,luaconf,luajit}.h
  describe luajit -lluajit-5.1
}

make_xxhash() { headers xxhash.h && describe libxxhash ''; }

make_libzstd() {
  archive zstd '-DZSTD_DISABLE_ASM -DZSTD_NO_INLINE -DDYNAMIC_BMI2=0' lib/{common,compress,decompress}/*.c
  headers lib/zstd{,_errors}.h
  describe libzstd -lzstd
}

make_zlib() {
  archive minizip '-O1 -I.' {adler32,crc32,inffast,inflate,inftrees,zutil}.c contrib/minizip/{ioapi,unzip}.c
  headers {zlib,zconf}.h contrib/minizip/{ioapi,unzip}.h
}

make_giflib() {
  archive gif -O1 {egif_lib,gif_err,gif_hash,gifalloc,openbsd-reallocarray}.c
  headers gif_lib.h
}

make_libstb() {
  archive stb '-xc -DSTB_IMAGE_WRITE_IMPLEMENTATION -DSTB_TRUETYPE_IMPLEMENTATION' stb_{image_write,truetype}.h
  headers stb_{image_write,truetype}.h
}

make_libcsv() { archive csv -O1 libcsv.c && headers csv.h; }

# Only its terminfo library, for libedit.
make_ncurses() {
  ./configure "CC=$tools/bin/cc" CFLAGS=-fPIC --with-termlib --without-{ada,cxx,debug,manpages,progs,tests} \
    --with-terminfo-dirs=/etc/terminfo:/lib/terminfo:/usr/share/terminfo
  make -C include
  make -C ncurses -j "$(nproc)" ../lib/libtinfo.a
  cp lib/libtinfo.a "$tools/usr/lib"
  headers include/termcap.h include/ncurses_dll.h
}

# With one date for all of its files, make doesn't try to write `configure` again.
make_libedit() {
  find . -type f -exec touch -r configure {} +
  ./configure "CC=$tools/bin/cc" "CFLAGS=-fPIC -D__STDC_ISO_10646__=201206L -I$tools/usr/include" "LDFLAGS=-L$tools/usr/lib" \
    --disable-{shared,examples,dependency-tracking}
  make -C src -j "$(nproc)"
  cp src/.libs/libedit.a "$tools/usr/lib"
  headers src/histedit.h
  describe libedit '-ledit -ltinfo'
}

make_lua-filesystem() { lua_module lfs.so src/lfs.c; }
# LuaJIT has a function of that name.
make_lua-cjson() { sed -i s/luaL_setfuncs/set_functions/ lua_cjson.c && lua_module cjson.so {lua_cjson,fpconv,strbuf}.c; }
make_lua-term() { lua_module term/core.so core.c; }

make_cmocka() {
  archive cmocka "-Iinclude $(printf -- '-DHAVE_%s ' {MALLOC,INTTYPES,SIGNAL,STRINGS}_H {,V}SNPRINTF SIGLONGJMP STRSIGNAL)" \
    src/cmocka.c
  headers include/cmocka.h
}

# The packages that every such port builds.
# shellcheck disable=SC2034
small_libraries=(luajit2 xxhash zlib giflib libstb libcsv lua-filesystem lua-cjson lua-term cmocka)

# The port's programs name their own loader and libraries, so they start as they are.
run() { exec "$@"; }
