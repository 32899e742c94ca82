#include "settings.h"

#include "host.h"
#include "macros.h"
#include "target.h"
#include "trace_file.h"

enum {
    KEY_SEED = 0x100,
    KEY_SECONDS,
    KEY_DEVICES,
    KEY_JSON,
    KEY_MISCHIEF,
};

static const struct argp_option flags[] = {
    {"seed", KEY_SEED, "N", 0,
     "Decides the operations and the mix of faults (default: a new one; in a simulation "
     "ORDIO_SIM_SEED, or 1)",
     0},
    {"seconds", KEY_SECONDS, "N", 0, "How long to run, 0.01 to 86400 (default 10)", 0},
    {"devices", KEY_DEVICES, "N", 0, "Sockets, ptys and files, up to 1000 (default 48)", 0},
    {"json", KEY_JSON, NULL, 0, "Print the result as one JSON object", 0},
    {"mischief", KEY_MISCHIEF, "NAME", 0,
     "Break a promise on purpose, to see the run fail: lose, double, reorder, corrupt, late-write, "
     "disown, leak, skip, hole, truncate, swallow, outage, misplace, hold-up, hush, swap, crowd, "
     "rekey, barge, untie, unchain, overbook, encore, evict or oversleep",
     0},
    {0},
};

static error_t parse_flag(int key, char *text, struct argp_state *state)
{
    static const char *const mischiefs[] = {
        "none",    "lose",     "double", "reorder",  "corrupt",  "late-write", "disown",
        "leak",    "skip",     "hole",   "truncate", "swallow",  "outage",     "misplace",
        "hold-up", "hush",     "swap",   "crowd",    "rekey",    "barge",      "untie",
        "unchain", "overbook", "encore", "evict",    "oversleep"};
    struct stress_settings *settings = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &settings->backend;
        state->child_inputs[1] = &settings->faults;
        state->child_inputs[2] = &settings->trace_path;
        return 0;
    case KEY_SEED:
        settings->seed = option_number(state, "--seed", text, 0, INT64_MAX);
        settings->seed_was_given = true;
        return 0;
    case KEY_SECONDS:
        settings->duration_ns = option_seconds(state, "--seconds", text, 0.01, 86400);
        return 0;
    case KEY_DEVICES:
        settings->devices = (uint32_t)option_number(state, "--devices", text, 1, TARGETS_MAX);
        return 0;
    case KEY_JSON:
        settings->json = true;
        return 0;
    case KEY_MISCHIEF:
        settings->mischief = (enum stress_mischief)option_choice(state, "--mischief", text,
                                                                 mischiefs, COUNT_OF(mischiefs));
        return 0;
    case ARGP_KEY_END:
        if (settings->mischief == STRESS_MISCHIEF_HOLD_UP && host_is_simulated())
            argp_error(state, "--mischief hold-up needs the kernel");
        if (settings->mischief && settings->mischief < STRESS_MISCHIEF_HOLE &&
            settings->devices <= MEDIUM_COUNT)
            argp_error(state, "--mischief needs --devices %d or more: the first %d give no replies",
                       MEDIUM_COUNT + 1, MEDIUM_COUNT);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

void stress_settings_parse(struct stress_settings *settings, const struct argp *more_flags,
                           int argc, char **argv)
{
    const struct argp_child children[] = {{.argp = &backend_option},
                                          {.argp = &fault_option},
                                          {.argp = &trace_option},
                                          {.argp = more_flags},
                                          {0}};
    const struct argp parser = {
        .options = flags,
        .parser = parse_flag,
        .children = children,
        .doc = "Drives sockets, ptys and files with random operations under faults, and checks "
               "the engine's promises. With --fault, those rules replace the seed's own mix."
               "\vExamples:\n"
               "  ordio stress --seconds 60\n"
               "  ordio stress --seed 7 --backend epoll --json\n"
               "  ordio stress --fault 'disconnect,p=1%; short=3,device=pty-*'\n\n"
               "Ctrl-C ends the run early. The exit status is 1 on a violation or if the run "
               "failed, and 2 for a bad command line.",
    };
    *settings = (struct stress_settings){.seed = host_seed(ordio_now_ns() % 1000000000),
                                         .duration_ns = 10 * ORDIO_SECOND,
                                         .devices = 48};
    options_parse(&parser, argc, argv, 0, settings);
}
