#include "os/library.h"

#include "os/float_mode.h"

#include "base/error.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

/* The linker's name for the header of the file that this code is in. */
extern const ElfW(Ehdr) __ehdr_start;

static bool fail_system(neap_error *error, const char *what) {
    return FAIL(error, "%s: %s", what, strerror(errno));
}

static bool copy_bytes(int file, int copy, size_t *size, neap_error *error) {
    struct stat status;
    if (fstat(file, &status) != 0) return fail_system(error, "can't read it");
    if (!S_ISREG(status.st_mode)) return FAIL(error, "it is not a file; name a pack's library");
    if (status.st_size > LIBRARY_LIMIT)
        return FAIL_LIMIT(error, "it is over %d bytes; split the pack", LIBRARY_LIMIT);
    for (*size = 0; *size < (size_t)status.st_size;) {
        const ssize_t sent = sendfile(copy, file, NULL, (size_t)status.st_size - *size);
        if (sent < 0) return fail_system(error, "can't read it");
        if (sent == 0) break;
        *size += (size_t)sent;
    }
    return *size || FAIL(error, "the file is empty; build or copy it again");
}

static bool lies_within(size_t size, uint64_t offset, uint64_t length) {
    return offset <= size && length <= size - offset;
}

/* dlopen maps what the headers promise, and touching a page past the file's end is a SIGBUS. A
 * linker or a download may also size the file first and fill it later, so the section table, which
 * comes last, must have been written. */
static bool is_whole(const uint8_t *bytes, size_t size, const ElfW(Ehdr) * header) {
    ElfW(Phdr) segment;
    ElfW(Shdr) names;
    if (header->e_phentsize != sizeof segment ||
        !lies_within(size, header->e_phoff, header->e_phnum * sizeof segment))
        return false;
    for (size_t i = 0; i < header->e_phnum; i++) {
        memcpy(&segment, bytes + header->e_phoff + i * sizeof segment, sizeof segment);
        if (!lies_within(size, segment.p_offset, segment.p_filesz)) return false;
    }
    if (!header->e_shnum) return true;
    if (header->e_shstrndx >= header->e_shnum ||
        !lies_within(size, header->e_shoff, header->e_shnum * sizeof names))
        return false;
    memcpy(&names, bytes + header->e_shoff + header->e_shstrndx * sizeof names, sizeof names);
    return names.sh_type == SHT_STRTAB;
}

static bool check_bytes(const uint8_t *bytes, size_t size, neap_error *error) {
    ElfW(Ehdr) header = {0};
    memcpy(&header, bytes, size < sizeof header ? size : sizeof header);
    if (memcmp(bytes, ELFMAG, size < SELFMAG ? size : SELFMAG) != 0)
        return FAIL(error, "it is not a Linux shared library; build it with `neap pack build`");
    if (size >= sizeof header) {
        if (header.e_machine != __ehdr_start.e_machine ||
            memcmp(header.e_ident, __ehdr_start.e_ident, EI_DATA + 1) != 0)
            return FAIL(error, "it was built for another kind of processor; rebuild it here");
        if (header.e_type != ET_DYN)
            return FAIL(error, "it is not a shared library; compile it with -shared -fPIC");
        if (is_whole(bytes, size, &header)) return true;
    }
    return FAIL(error, "the file is truncated or half written (%zu bytes); build or copy it again",
                size);
}

static bool fill_copy(library *library, const char *path, neap_error *error) {
    /* Opening a pipe would otherwise wait for a writer. */
    const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0) return fail_system(error, "can't open it");
    size_t size = 0;
    const bool copied = copy_bytes(file, library->copy, &size, error);
    close(file);
    if (!copied) return false;
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, library->copy, 0);
    if (bytes == MAP_FAILED) return fail_system(error, "can't read it");
    library->bytes = bytes;
    library->size = size;
    return check_bytes(bytes, size, error);
}

/* dlopen answers a name that it knows from memory, and still knows those of libraries that can't be
 * unloaded, so the copy moves to a descriptor whose name is free. The name has the process's number
 * because a debugger would take "self" for its own. */
static bool name_copy(library *library, char *name, size_t size, neap_error *error) {
    char folder[PATH_MAX];
    if (!realpath("/proc/self/fd", folder)) return fail_system(error, "loading needs /proc");
    for (;;) {
        snprintf(name, size, "%.40s/%d", folder, library->copy);
        void *known = dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
        if (!known) return true;
        dlclose(known);
        const int moved = fcntl(library->copy, F_DUPFD_CLOEXEC, library->copy + 1);
        if (moved < 0) return fail_system(error, "can't copy it");
        close(library->copy);
        library->copy = moved;
    }
}

static bool load_copy(library *library, neap_error *error) {
    char name[64];
    if (!name_copy(library, name, sizeof name, error)) return false;
    /* A library linked with -ffast-math turns on flush-to-zero as it loads. */
    const float_mode mode = float_mode_reset();
    library->handle = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    float_mode_restore(mode);
    if (!library->handle) {
        const char *cause = dlerror();
        const size_t length = strlen(name);
        return FAIL(error, "%s", strncmp(cause, name, length) == 0 ? cause + length + 2 : cause);
    }
    return true;
}

static void drop_copy(library *library) {
    if (library->bytes) munmap((void *)library->bytes, library->size);
    close(library->copy);
    *library = (struct library){0};
}

bool library_open(library *library, const char *path, neap_error *error) {
    /* The label shows in /proc/PID/maps, and so in profiles. */
    char label[128];
    snprintf(label, sizeof label, "%s", basename(path));
    *library = (struct library){.copy = memfd_create(label, MFD_CLOEXEC)};
    if (library->copy < 0) return fail_system(error, "can't copy it");
    if (fill_copy(library, path, error) && load_copy(library, error)) return true;
    drop_copy(library);
    return false;
}

const void *library_symbol(const library *library, const char *name) {
    return dlsym(library->handle, name);
}

static size_t room_among(const library *library, const ElfW(Shdr) * table, uintptr_t place) {
    ElfW(Sym) symbol;
    size_t room = 0;
    for (size_t at = 0; at + sizeof symbol <= table->sh_size; at += sizeof symbol) {
        memcpy(&symbol, library->bytes + table->sh_offset + at, sizeof symbol);
        const size_t past = place - symbol.st_value;
        if (ELF64_ST_TYPE(symbol.st_info) == STT_OBJECT && past < symbol.st_size &&
            symbol.st_size - past > room)
            room = symbol.st_size - past;
    }
    return room ? room : SIZE_MAX;
}

size_t library_room(const library *library, const void *address) {
    struct link_map *map;
    if (!library->handle || dlinfo(library->handle, RTLD_DI_LINKMAP, (void *)&map) != 0)
        return SIZE_MAX;
    const ElfW(Ehdr) *header = (const ElfW(Ehdr) *)library->bytes;
    ElfW(Shdr) table;
    for (size_t i = 0; i < header->e_shnum; i++) {
        memcpy(&table, library->bytes + header->e_shoff + i * sizeof table, sizeof table);
        if (table.sh_type == SHT_SYMTAB &&
            lies_within(library->size, table.sh_offset, table.sh_size))
            return room_among(library, &table, (uintptr_t)address - map->l_addr);
    }
    return SIZE_MAX;
}

void library_close(library *library) {
    if (!library->handle) return;
    const float_mode mode = float_mode_reset();
    dlclose(library->handle);
    float_mode_restore(mode);
    drop_copy(library);
}
