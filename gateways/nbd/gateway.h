#ifndef ORDIO_NBD_GATEWAY_H
#define ORDIO_NBD_GATEWAY_H

#include "export.h"
#include "pipes.h"
#include "server.h"
#include "service.h"

enum {
    DOORS_MAX = 64
};

struct door {
    struct listener listener;
    struct gateway *gateway;
};

struct gateway {
    struct service_settings service;
    uint64_t handshake_ns;
    uint64_t client_timeout_ns;
    uint32_t door_count;
    struct door doors[DOORS_MAX];

    struct exports exports;
    struct pipes pipes;
    struct server server;
};

/* For a zeroed gateway. A mistake ends the program. */
void gateway_read_settings(struct gateway *gateway, int argc, char **argv);

#endif
