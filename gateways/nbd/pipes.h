/* The pipes that carry large replies from the page cache to a socket with no copy. All workers
 * share them, and they are few, since the kernel limits the size of a user's pipes in all. */
#ifndef ORDIO_NBD_PIPES_H
#define ORDIO_NBD_PIPES_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    PIPES_MAX = 32,
    PIPE_SIZE = 1 << 20,
    /* A page for the header, and one for a payload that starts inside one. Pages are at most 64
     * KiB. */
    PIPE_PAYLOAD_MAX = PIPE_SIZE - 2 * 64 * 1024
};

struct pipe {
    int out;
    int in;
    bool is_open;
};

/* Zero it to start. */
struct pipes {
    _Atomic uint32_t lent; /* a bit each */
    struct pipe all[PIPES_MAX];
};

/* An empty one, or NULL. */
struct pipe *pipes_borrow(struct pipes *pipes);
void pipes_return(struct pipes *pipes, struct pipe *pipe, bool is_empty);

#endif
