/* The far end of a stream socket, which keeps all that it gets. */
#ifndef ORDIO_CLI_STRESS_SINK_H
#define ORDIO_CLI_STRESS_SINK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    SINK_CAPACITY = 1 << 20
};

struct sink {
    int fd;
    size_t ballast; /* bytes that come first, and are not kept */
    size_t length;
    unsigned char bytes[SINK_CAPACITY];
};

/* Over TCP or a Unix socket, with a send buffer that may be small. Returns the near end, or -1 with
 * errno set. */
int sink_open(struct sink *sink, uint64_t *dice);

/* Fills the connection from its near end, so that a write has to wait in the kernel. */
void sink_choke(struct sink *sink, int near);

/* Takes what has come. False at the end of the input. */
bool sink_drain(struct sink *sink);

/* Takes the rest, once the near end is closed. */
void sink_close(struct sink *sink);

#endif
