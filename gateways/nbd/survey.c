#include "survey.h"

#include "macros.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

static uint32_t direct_alignment(int fd)
{
    int sector;
    struct statx status;
    if (ioctl(fd, BLKSSZGET, &sector) == 0)
        return (uint32_t)sector;
    bool is_told = statx(fd, "", AT_EMPTY_PATH, STATX_DIOALIGN, &status) == 0 &&
                   (status.stx_mask & STATX_DIOALIGN);
    return is_told && status.stx_dio_offset_align ? status.stx_dio_offset_align : 4096;
}

int survey_size(void *terms, int fd)
{
    struct terms *own = terms;
    off_t size = lseek(fd, 0, SEEK_END);
    if (size < 0)
        return -errno;
    own->size = (uint64_t)size;
    own->alignment = fcntl(fd, F_GETFL) & O_DIRECT ? direct_alignment(fd) : 1;
    return 0;
}

/* Where the hole or the data at `offset` ends. What cannot be told counts as data. */
static uint64_t find_extent(int fd, uint64_t offset, bool *is_hole)
{
    off_t data = lseek(fd, (off_t)offset, SEEK_DATA);
    *is_hole = data < 0 ? errno == ENXIO : (uint64_t)data > offset;
    off_t end = *is_hole ? data : lseek(fd, (off_t)offset, SEEK_HOLE);
    return end > (off_t)offset ? (uint64_t)end : UINT64_MAX;
}

int survey_extents(void *survey, int fd)
{
    const struct extent_survey *own = survey;
    uint64_t offset = own->command->offset;
    uint64_t limit = offset + own->command->length;
    /* Past the end of a file that has shrunk, all would look like a hole. */
    if (lseek(fd, 0, SEEK_END) < (off_t)limit)
        return -EIO;

    uint8_t *out = own->descriptors;
    for (int left = own->command->flags & NBD_REQ_ONE ? 1 : DESCRIPTORS_MAX;
         left > 0 && offset < limit; left--) {
        bool is_hole;
        uint64_t end = find_extent(fd, offset, &is_hole);
        end = MIN(end, limit);
        is_hole = is_hole && end - offset >= own->alignment;
        end = is_hole ? end - end % own->alignment : roundup(end, own->alignment);
        out = put32(put32(out, (uint32_t)(end - offset)),
                    is_hole ? NBD_STATE_HOLE | NBD_STATE_ZERO : 0);
        offset = end;
    }
    return (int)(out - own->descriptors);
}

uint32_t describe_as_data(const struct command *command, uint8_t *descriptors)
{
    put32(put32(descriptors, command->length), 0);
    return DESCRIPTOR_SIZE;
}
