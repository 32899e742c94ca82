/* Large reads go through a pipe, header and all, which spares two copies. One that gets no pipe, or
 * fails in it, is copied like any other. */
#ifndef ORDIO_NBD_SPLICE_H
#define ORDIO_NBD_SPLICE_H

#include "transmission.h"

void splice_init(struct session *session);
bool splice_suits(const struct session *session, const struct request *request);

/* Starts those of the session's `large_reads` that have no reason to wait. */
void splice_start_reads(struct session *session);

/* For a request that has a pipe. */
void splice_on_read(struct session *session, struct request *request, int result);
void splice_on_sent(struct session *session, struct request *request);

#endif
