/* A request's way through the storage to its reply. */
#ifndef ORDIO_NBD_REQUEST_H
#define ORDIO_NBD_REQUEST_H

#include "transmission.h"

/* Gives it its buffer, or else drops the connection. */
bool request_allocate(struct session *session, struct request *request);

/* For a request that has its buffer, and its payload if it comes with one. */
void request_begin(struct session *session, struct request *request);
void request_on_worked(struct session *session, struct request *request, ordio_kind kind,
                       int result);

/* Submits the write of its reply. `op` lacks only the socket and the request. */
void request_send(struct session *session, struct request *request, ordio_op op);

/* Drops a client that has stopped taking replies. */
void watch_replies(struct session *session);

#endif
