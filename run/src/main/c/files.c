// What programs look for in the file system. UCX passes a device over unless its file is a character device that it may
// open, so that one path stands for /dev/null. Nobody opens it.
#include "library.h"
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

// The headers promise that a path is never null, and the compiler must not rely on that.
static const char *real_path(const char *volatile path) {
    return path && strcmp(path, "/dev/infiniband/" DEVICE_FILE_NAME) == 0 ? "/dev/null" : path;
}

EXPORT int access(const char *path, int mode) {
    return NEXT(access)(real_path(path), mode);
}

EXPORT int stat(const char *path, struct stat *out) {
    return NEXT(stat)(real_path(path), out);
}

// What stat stands for in a program that was built for a C library before 2.33. These systems have one version of it.
EXPORT int __xstat(int version, const char *path, struct stat *out) {
    return fstatat(AT_FDCWD, real_path(path), out, 0);
}

EXPORT const char *ibv_get_sysfs_path(void) {
    return "/sys";
}

// Returns the length of a file's text without its newline, or -1.
EXPORT int ibv_read_sysfs_file(const char *folder, const char *name, char *out, size_t size) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    int file = size ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0)
        return -1;
    ssize_t length = read(file, out, size - 1);
    close(file);
    length -= length > 0 && out[length - 1] == '\n';
    if (length >= 0)
        out[length] = '\0';
    return (int)length;
}
