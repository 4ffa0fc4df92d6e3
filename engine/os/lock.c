#include "os/lock.h"

#include <errno.h>
#include <sys/file.h>
#include <sys/stat.h>

bool lock_file(int descriptor, const char *path) {
    struct stat held, named;
    if (flock(descriptor, LOCK_EX | LOCK_NB) != 0 || fstat(descriptor, &held) != 0) return false;
    if (stat(path, &named) == 0 && named.st_dev == held.st_dev && named.st_ino == held.st_ino)
        return true;
    errno = EWOULDBLOCK;
    return false;
}
