/* The memory that a session's payloads may take. A little is its own, so that no other session can
 * starve it. The rest it borrows, through its export's share, from what the gateway has to spare.
 *
 * An export's sessions borrow first come, first served. Among several exports, none holds more than
 * it leaves, so one that hangs cannot keep it all; and a share with no loan always gets one, as an
 * overdraft if need be, so neither can many. All but `spare_bytes` is its worker's. */
#ifndef ORDIO_NBD_ALLOWANCE_H
#define ORDIO_NBD_ALLOWANCE_H

#include "list.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct share {
    _Atomic int64_t *spare_bytes;
    uint64_t borrowed_bytes;
    bool is_alone;
    struct list waiting; /* allowances */
};

struct allowance {
    struct share *share;
    uint64_t held_bytes;
    struct list link;
};

void share_init(struct share *share, _Atomic int64_t *spare_bytes, bool is_alone);
void allowance_init(struct allowance *allowance, struct share *share);

/* If it fails for want of a loan, the allowance waits in its share until it succeeds or ends. */
bool allowance_take(struct allowance *allowance, uint64_t bytes);
void allowance_return(struct allowance *allowance, uint64_t bytes);
void allowance_end(struct allowance *allowance);

#endif
