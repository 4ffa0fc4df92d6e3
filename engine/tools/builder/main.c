/* `neap-builder wait|detach FOLDER NAME ENTRY COMPILER...` builds the library of one compiled body.
 * lua/neap/compile/job.lua starts it. It is a program of its own so that a build can finish, fill
 * the cache and clean up after the world's process has gone.
 *
 * It runs the compiler, which writes FOLDER/body.so. It seals that library, by appending NAME and
 * then a digest of all the bytes before, and writes the result to FOLDER/sealed and to ENTRY, a
 * path in the cache or "". It then removes FOLDER, and prints "status N" as its last line. */
#include "base/hash.h"
#include "os/file.h"
#include "os/process.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

enum {
    MODE = 1,
    FOLDER,
    NAME,
    ENTRY,
    COMPILER
};

enum {
    DIGEST_DIGITS = 16,
    CACHE_SECONDS = 30 * 24 * 60 * 60
};

static bool complain(const char *what, const char *name) {
    fprintf(stderr, "error: can't %s %s: %s\n", what, name, strerror(errno));
    return false;
}

static bool compile(char **words) {
    const int32_t id = process_start((const char *const *)words, (process_options){0});
    if (id < 0) return complain("start", words[0]);
    process_exit exit;
    process_wait(id, true, &exit);
    return exit.code == 0 && exit.signal == 0;
}

/* Returns the sealed library, for the caller to free, or NULL. */
static char *read_and_seal(const char *path, const char *name, size_t *size) {
    file_status status;
    FILE *file = os_file_open(path, &status);
    if (!file) return NULL;
    const size_t named = status.size + strlen(name);
    char *bytes = malloc(named + DIGEST_DIGITS + 1);
    const bool whole = bytes && fread(bytes, 1, status.size, file) == status.size;
    fclose(file);
    if (!whole) {
        free(bytes);
        return NULL;
    }
    memcpy(bytes + status.size, name, strlen(name) + 1);
    snprintf(bytes + named, DIGEST_DIGITS + 1, "%016" PRIx64, XXH3_64bits(bytes, named));
    *size = named + DIGEST_DIGITS;
    return bytes;
}

/* The cache need not be writable, so a failure here is none of the build's. */
static void cache(char *entry, const char *bytes, size_t size) {
    file_draft draft;
    char *slash = strrchr(entry, '/');
    if (!slash || !draft_open(&draft, entry)) return;
    if (fwrite(bytes, 1, size, draft.file) == size)
        draft_commit(&draft);
    else
        draft_discard(&draft);
    *slash = 0;
    os_remove_files(entry, "body-????????????????*", CACHE_SECONDS);
}

static bool deliver(char **arguments) {
    char path[PATH_BYTES];
    size_t size;
    snprintf(path, sizeof path, "%s/body.so", arguments[FOLDER]);
    char *bytes = read_and_seal(path, arguments[NAME], &size);
    if (!bytes) return complain("read", path);
    cache(arguments[ENTRY], bytes, size);
    snprintf(path, sizeof path, "%s/sealed", arguments[FOLDER]);
    /* It is empty. On ext4, truncating it would send it to the disk, and closing it would then hold
     * up the world's tick. */
    FILE *file = fopen(path, "ab");
    bool written = file && fwrite(bytes, 1, size, file) == size;
    if (file && fclose(file) != 0) written = false;
    free(bytes);
    return written || complain("write", path);
}

/* Leaves the work to a copy of this program, which Ctrl-C doesn't reach, and whose parent is gone.
 */
static bool detach(char **arguments) {
    static char wait[] = "wait";
    arguments[MODE] = wait;
    const process_options options = {.own_group = true, .low_priority = true};
    return process_start((const char *const *)arguments, options) >= 0 ||
           complain("start", arguments[0]);
}

int main(int count, char **arguments) {
    if (count <= COMPILER) {
        fputs("neap-builder is for Neap's own use\n", stderr);
        return 2;
    }
    process_keep_children();
    const bool detaches = strcmp(arguments[MODE], "detach") == 0;
    if (detaches && detach(arguments)) return 0;
    const bool built = !detaches && compile(arguments + COMPILER) && deliver(arguments);
    os_remove_files(arguments[FOLDER], "*", 0);
    remove(arguments[FOLDER]);
    fprintf(stderr, "\nstatus %d\n", !built);
    /* NFS and wine keep the log, and so the folder, while it is open. */
    fclose(stdout);
    fclose(stderr);
    remove(arguments[FOLDER]);
    return !built;
}
