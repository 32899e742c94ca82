#ifndef ORDIO_CLI_STRESS_SETTINGS_H
#define ORDIO_CLI_STRESS_SETTINGS_H

#include "options.h"

/* What can be done wrong on purpose, to show that a check notices. */
enum stress_mischief {
    STRESS_MISCHIEF_NONE,
    /* To one completion in the storm. */
    STRESS_MISCHIEF_LOSE,
    STRESS_MISCHIEF_DOUBLE,
    STRESS_MISCHIEF_REORDER,
    STRESS_MISCHIEF_CORRUPT,
    STRESS_MISCHIEF_LATE_WRITE,
    STRESS_MISCHIEF_DISOWN,
    STRESS_MISCHIEF_LEAK,
    STRESS_MISCHIEF_SKIP,
    /* In a scene. */
    STRESS_MISCHIEF_HOLE,
    STRESS_MISCHIEF_TRUNCATE,
    STRESS_MISCHIEF_SWALLOW,
    STRESS_MISCHIEF_OUTAGE,
    STRESS_MISCHIEF_MISPLACE,
    STRESS_MISCHIEF_HOLD_UP,
    STRESS_MISCHIEF_HUSH,
    STRESS_MISCHIEF_SWAP,
    STRESS_MISCHIEF_CROWD,
    STRESS_MISCHIEF_REKEY,
    STRESS_MISCHIEF_BARGE,
    STRESS_MISCHIEF_UNTIE,
    STRESS_MISCHIEF_UNCHAIN,
    STRESS_MISCHIEF_OVERBOOK,
    STRESS_MISCHIEF_ENCORE,
    STRESS_MISCHIEF_EVICT,
    STRESS_MISCHIEF_OVERSLEEP,
};

struct stress_settings {
    uint64_t seed;
    bool seed_was_given;
    uint64_t duration_ns;
    uint32_t devices;
    ordio_backend backend;
    struct fault_rules faults;
    enum stress_mischief mischief;
    bool json;
    bool is_brief;          /* as one of many seeds */
    const char *trace_path; /* or NULL */
};

/* `more_flags` is optional, and gets no input. */
void stress_settings_parse(struct stress_settings *settings, const struct argp *more_flags,
                           int argc, char **argv);

#endif
