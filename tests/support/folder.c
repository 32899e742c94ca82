#include "folder.h"

#include "wire.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

static void remove_folder(void *path)
{
    assert_return_code(chdir("/"), errno);
    assert_return_code(nftw(path, remove_entry, 4, FTW_DEPTH | FTW_PHYS), errno);
}

static void enter_folder_like(struct rig *rig, char *path)
{
    assert_non_null(mkdtemp(path));
    size_t size = strlen(path) + 1;
    memcpy(rig_keep(rig, size, remove_folder), path, size);
    assert_return_code(chdir(path), errno);
}

void enter_new_folder(struct rig *rig)
{
    enter_folder_like(rig, (char[]){"/tmp/ordio-test-XXXXXX"});
}

void enter_new_tmpfs_folder(struct rig *rig)
{
    enter_folder_like(rig, (char[]){"/dev/shm/ordio-test-XXXXXX"});
}

void make_file(const char *path, const char *text)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    assert_return_code(fd, errno);
    send_text(fd, text);
    close(fd);
}

bool exists(const char *path)
{
    return lstat(path, &(struct stat){0}) == 0;
}

unsigned permissions_of(const char *path)
{
    struct stat status;
    assert_return_code(stat(path, &status), errno);
    return status.st_mode & ALLPERMS;
}

void point_link(const char *link, const char *target)
{
    assert_return_code(symlink(target, "new-link"), errno);
    assert_return_code(rename("new-link", link), errno);
}
