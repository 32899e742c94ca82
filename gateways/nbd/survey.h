/* What has to be asked of an export's fd. The surveys are for ORDIO_CALL, and may block. */
#ifndef ORDIO_NBD_SURVEY_H
#define ORDIO_NBD_SURVEY_H

#include "protocol.h"

/* Sets the size and the alignment of a struct terms. */
int survey_size(void *terms, int fd);

enum {
    DESCRIPTOR_SIZE = 8,
    DESCRIPTORS_MAX = 1024
};

struct extent_survey {
    const struct command *command;
    uint32_t alignment;
    uint8_t *descriptors;
};

/* Returns the length of the descriptors that it wrote. */
int survey_extents(void *survey, int fd);

/* The same without asking: to call it all data is never wrong. */
uint32_t describe_as_data(const struct command *command, uint8_t *descriptors);

#endif
