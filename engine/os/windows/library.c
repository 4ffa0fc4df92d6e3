/* Windows loads a library only from a file, and can't remove one that is loaded. So the copy is in
 * the user's temporary folder until the library is closed, or a later process finds it left. */
#include "os/library.h"

#include "base/error.h"
#include "os/float_mode.h"
#include "os/windows/win32.h"

#include <errno.h>

enum {
    /* A copy that is older than this, and not loaded, is not about to be. */
    STALE_SECONDS = 600
};

static bool fail_system(neap_error *error, const char *what) {
    return FAIL(error, "%s: %s", what, strerror(errno));
}

static bool read_bytes(library *library, FILE *file, file_status status, neap_error *error) {
    if (!status.is_regular) return FAIL(error, "it is not a file; name a pack's library");
    if (status.size > LIBRARY_LIMIT)
        return FAIL_LIMIT(error, "it is over %d bytes; split the pack", LIBRARY_LIMIT);
    uint8_t *bytes = malloc(status.size + 1);
    library->bytes = bytes;
    if (bytes) library->size = fread(bytes, 1, status.size, file);
    if (!bytes || ferror(file)) return fail_system(error, "can't read it");
    return library->size || FAIL(error, "the file is empty; build or copy it again");
}

/* False if the file ends before that part does. */
static bool read_part(const library *library, size_t offset, void *part, size_t size) {
    if (offset > library->size || size > library->size - offset) return false;
    memcpy(part, library->bytes + offset, size);
    return true;
}

static bool has_sections(const library *library, size_t offset, size_t count) {
    IMAGE_SECTION_HEADER section;
    for (size_t i = 0; i < count; i++)
        if (!read_part(library, offset + i * sizeof section, &section, sizeof section) ||
            (size_t)section.PointerToRawData + section.SizeOfRawData > library->size)
            return false;
    return true;
}

static bool check_bytes(const library *library, neap_error *error) {
    IMAGE_DOS_HEADER start;
    IMAGE_NT_HEADERS header;
    if (memcmp(library->bytes, "MZ", library->size < 2 ? 1 : 2) != 0)
        return FAIL(error,
                    "it is not a Windows library; build it with `neap pack build --for windows`");
    if (read_part(library, 0, &start, sizeof start) &&
        read_part(library, (DWORD)start.e_lfanew, &header, sizeof header) &&
        header.Signature == IMAGE_NT_SIGNATURE) {
        const IMAGE_FILE_HEADER *file = &header.FileHeader;
        if (file->Machine != IMAGE_FILE_MACHINE_AMD64)
            return FAIL(error, "it was built for another kind of processor; rebuild it here");
        if (!(file->Characteristics & IMAGE_FILE_DLL))
            return FAIL(error, "it is not a shared library; compile it with -shared");
        const size_t sections = (DWORD)start.e_lfanew + offsetof(IMAGE_NT_HEADERS, OptionalHeader) +
                                file->SizeOfOptionalHeader;
        if (has_sections(library, sections, file->NumberOfSections)) return true;
    }
    return FAIL(error, "the file is truncated or half written (%zu bytes); build or copy it again",
                library->size);
}

/* A name with no dot in it would be taken to end in .dll. */
static bool write_copy(const library *library, char *copy) {
    static atomic_flag pruned = ATOMIC_FLAG_INIT; /* relaxed: it publishes nothing */
    if (!windows_temporary_folder(copy)) return false;
    if (!atomic_flag_test_and_set_explicit(&pruned, memory_order_relaxed))
        os_remove_files(copy, "neap-library.??????", STALE_SECONDS);
    strcat(copy, "neap-library.XXXXXX");
    if (!os_make_unique_file(copy)) return false;
    FILE *file = fopen(copy, "wb");
    const bool written = file && fwrite(library->bytes, 1, library->size, file) == library->size;
    if (file && fclose(file) == 0 && written) return true;
    const int cause = errno;
    remove(copy);
    errno = cause;
    return false;
}

static void pack_abort(void) {
    windows_before_abort();
    abort();
}

static void pack_assert(const char *test, const char *file, unsigned line) {
    fprintf(stderr, "%s:%u: the assertion `%s` failed\n", file, line, test);
    pack_abort();
}

static void pack_wide_assert(const wchar_t *test, const wchar_t *file, unsigned line) {
    fprintf(stderr, "%ls:%u: the assertion `%ls` failed\n", file, line, test);
    pack_abort();
}

static uintptr_t replacement_for(const char *name) {
    return strcmp(name, "abort") == 0      ? (uintptr_t)pack_abort
           : strcmp(name, "_assert") == 0  ? (uintptr_t)pack_assert
           : strcmp(name, "_wassert") == 0 ? (uintptr_t)pack_wide_assert
                                           : 0;
}

/* A library may have any of Windows' C libraries. Their abort may show a dialog or skip handlers,
 * and it ends the process if two threads call it at once. So the library is given ours. */
static void replace_aborts(uint8_t *base) {
    const IMAGE_NT_HEADERS *header =
        (const IMAGE_NT_HEADERS *)(base + ((const IMAGE_DOS_HEADER *)base)->e_lfanew);
    const DWORD imports =
        header->OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_IMPORT].VirtualAddress;
    for (const IMAGE_IMPORT_DESCRIPTOR *from = (void *)(base + imports);
         imports && from->OriginalFirstThunk; from++) {
        uintptr_t *slot = (uintptr_t *)(base + from->FirstThunk);
        for (const uintptr_t *name = (uintptr_t *)(base + from->OriginalFirstThunk); *name;
             name++, slot++) {
            if (IMAGE_SNAP_BY_ORDINAL(*name)) continue;
            const uintptr_t ours = replacement_for((const char *)base + *name + sizeof(WORD));
            DWORD access;
            if (!ours || !VirtualProtect(slot, sizeof *slot, PAGE_READWRITE, &access)) continue;
            *slot = ours;
            VirtualProtect(slot, sizeof *slot, access, &access);
        }
    }
}

static bool fail_to_load(DWORD cause, neap_error *error) {
    if (cause == ERROR_MOD_NOT_FOUND || cause == ERROR_PROC_NOT_FOUND)
        return FAIL(error, "it needs a DLL that is missing, or a function that one lacks; link it "
                           "with -static");
    return FAIL(error, "Windows can't load it (error %lu); build or copy it again", cause);
}

static bool load_copy(library *library, neap_error *error) {
    char copy[PATH_BYTES + 32];
    wchar_t wide[WIDE_PATH_LENGTH];
    if (!write_copy(library, copy) || !windows_path(copy, wide))
        return fail_system(error, "can't copy it to the temporary folder");
    /* A failure would otherwise show a dialog. */
    DWORD dialogs;
    SetThreadErrorMode(SEM_FAILCRITICALERRORS, &dialogs);
    const float_mode mode = float_mode_reset();
    library->handle = LoadLibraryExW(wide, NULL, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
    const DWORD cause = GetLastError();
    float_mode_restore(mode);
    SetThreadErrorMode(dialogs, NULL);
    if (library->handle)
        replace_aborts(library->handle);
    else
        DeleteFileW(wide);
    return library->handle || fail_to_load(cause, error);
}

static void drop_bytes(library *library) {
    free((void *)library->bytes);
    *library = (struct library){0};
}

bool library_open(library *library, const char *path, neap_error *error) {
    *library = (struct library){0};
    file_status status;
    FILE *file = os_file_open(path, &status);
    if (!file) return fail_system(error, "can't open it");
    const bool has_bytes = read_bytes(library, file, status, error);
    fclose(file);
    if (has_bytes && check_bytes(library, error) && load_copy(library, error)) return true;
    drop_bytes(library);
    return false;
}

const void *library_symbol(const library *library, const char *name) {
    return (const void *)GetProcAddress(library->handle, name);
}

/* A DLL's symbols have no sizes. */
size_t library_room(const library *library, const void *address) {
    (void)library, (void)address;
    return SIZE_MAX;
}

void library_close(library *library) {
    if (!library->handle) return;
    wchar_t copy[WIDE_PATH_LENGTH];
    const bool is_named = GetModuleFileNameW(library->handle, copy, WIDE_PATH_LENGTH);
    const float_mode mode = float_mode_reset();
    FreeLibrary(library->handle);
    float_mode_restore(mode);
    if (is_named) DeleteFileW(copy);
    drop_bytes(library);
}
