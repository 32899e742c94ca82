/* SIGHUP: each export whose file was replaced takes the new one.
 *
 * A look at a path can hang for good, so it is made on a pool of its own, which no repair or close
 * needs. A later SIGHUP looks again beside it. */
#ifndef ORDIO_NBD_RECHECK_H
#define ORDIO_NBD_RECHECK_H

#include "export.h"

/* These two end the program if they fail. */
void rechecks_start(struct exports *exports);
void rechecks_stop(struct exports *exports, uint64_t timeout_ns);

/* Does not wait. */
void recheck_all(void *exports);

#endif
