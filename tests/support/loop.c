#include "loop.h"

#include "probe.h"

#include <fcntl.h>
#include <linux/loop.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>

const char *loop_device_on(struct rig *rig, const char *backing_path)
{
    int control = open("/dev/loop-control", O_RDWR | O_CLOEXEC);
    if (control < 0) {
        print_message("loop devices are unavailable: %s\n", strerror(errno));
        skip();
    }
    keep_fd(rig, control);
    int backing = keep_fd(rig, open(backing_path, O_RDWR | O_CLOEXEC));
    char *path = rig_keep(rig, 32, NULL);
    const struct loop_config config = {.fd = (uint32_t)backing,
                                       .info.lo_flags = LO_FLAGS_AUTOCLEAR};
    for (int loop;;) { /* another program may take a free one first */
        snprintf(path, 32, "/dev/loop%d", ioctl(control, LOOP_CTL_GET_FREE));
        loop = open(path, O_RDWR | O_CLOEXEC);
        if (loop < 0) {
            print_message("%s is unavailable: %s\n", path, strerror(errno));
            skip();
        }
        if (ioctl(keep_fd(rig, loop), LOOP_CONFIGURE, &config) == 0)
            return path;
        assert_int_equal(errno, EBUSY);
    }
}
