/* A ring's table of registered files, which spares each request a reference to its file.
 *
 * A file earns its place by being busy, since coming and going cost a system call each. Only
 * connections and inline storage get one: when a process is killed, the table outlives it for a
 * moment, and must not keep a port or a terminal from its successor. */
#ifndef ORDIO_URING_FIXED_FILES_H
#define ORDIO_URING_FIXED_FILES_H

#include "file.h"

#include <liburing.h>

enum {
    FIXED_FILES_MAX = 16384,
    FIXED_AFTER_REQUESTS = 32
};

/* With `free_count` 0 it gives out no places, and needs no opening. */
struct fixed_files {
    uint32_t free_count;
    uint64_t free[FIXED_FILES_MAX / 64]; /* a bit per place */
};

/* False if the kernel refuses. */
bool fixed_files_open(struct fixed_files *table, struct io_uring *ring);

void fixed_files_add(struct fixed_files *table, struct io_uring *ring, struct ring_file *file);

/* For any file with no requests left. Its fd is still open, so this cannot block. */
void fixed_files_remove(struct fixed_files *table, struct io_uring *ring, struct ring_file *file);

/* For an SQE that has been prepared with the file's fd. */
static inline void fixed_files_aim(struct fixed_files *table, struct io_uring *ring,
                                   struct ring_file *file, struct io_uring_sqe *sqe)
{
    if (!file->fixed_place && ++file->requests == FIXED_AFTER_REQUESTS)
        fixed_files_add(table, ring, file);
    if (file->fixed_place) {
        sqe->fd = file->fixed_place - 1;
        sqe->flags |= IOSQE_FIXED_FILE;
    }
}

#endif
