/* A block device of the test's own. */
#ifndef ORDIO_TESTS_LOOP_H
#define ORDIO_TESTS_LOOP_H

#include "rig.h"

/* Returns its path. It detaches itself when its last fd is closed. Skips the test, with the reason,
 * where loop devices are unavailable. */
const char *loop_device_on(struct rig *rig, const char *backing_path);

#endif
