/* A folder for one test's files. */
#ifndef ORDIO_TESTS_FOLDER_H
#define ORDIO_TESTS_FOLDER_H

#include "rig.h"

/* Makes a new folder the working directory. The rig removes it, with all that is in it. */
void enter_new_folder(struct rig *rig);
/* For splices, which the overlay that is a container's /tmp refuses. */
void enter_new_tmpfs_folder(struct rig *rig);

void make_file(const char *path, const char *text);
bool exists(const char *path);
unsigned permissions_of(const char *path);

/* Makes `link` point to `target`, in one step. */
void point_link(const char *link, const char *target);

#endif
