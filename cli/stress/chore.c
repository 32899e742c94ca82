#include "chore.h"

#include "dice.h"
#include "macros.h"
#include "violation.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

static struct {
    struct crew *crew;
    int file; /* each write sets the byte at its errand's number */
    ordio_device devices[SCENE_WORKERS];
} chores;

bool chores_start(struct crew *crew)
{
    chores.crew = crew;
    chores.file = memfd_create("ordio-stress", MFD_CLOEXEC);
    if (!scene_has(chores.file, "file"))
        return false;
    for (uint32_t i = 0; i < SCENE_WORKERS; i++) {
        const ordio_device_options options =
            ORDIO_OPTIONS(ordio_device_options, .name = "chain-file", .group = 1 + i,
                          .inline_io = one_in(&crew->scene->dice, 2),
                          .retry_min_ns = ORDIO_MILLISECOND, .retry_max_ns = ORDIO_MILLISECOND);
        chores.devices[i] = scene_add_file(crew->scene, chores.file, &options);
    }
    return !violation_story();
}

ordio_device chores_draw_device(void)
{
    return chores.devices[roll_below(&chores.crew->scene->dice, SCENE_WORKERS)];
}

static bool has_function(const struct errand *errand)
{
    uint32_t kind = errand->op.kind;
    return kind == ORDIO_SHORT_TASK || kind == ORDIO_LONG_TASK || kind == ORDIO_CALL;
}

static bool can_leave_trace(const struct errand *errand)
{
    return !errand->talk && (has_function(errand) || errand->op.kind == ORDIO_WRITE);
}

static bool has_left_trace(const struct errand *errand)
{
    if (has_function(errand))
        return errand->effects > 0;
    unsigned char byte = 0;
    return pread(chores.file, &byte, 1, errand->letter.number) == 1 && byte;
}

/* It reads only what is fixed by the submit, so it needs no lock. */
static int run(void *context)
{
    struct errand *errand = context;
    if (errand->op.flags & ORDIO_CHAINED) {
        const struct errand *before = errand - 1;
        if (ordio_now_ns() < before->op.start_ns ||
            (can_leave_trace(before) && !has_left_trace(before)))
            violation(NULL, NULL, "chains", "a link, a %s, ran ahead of the %s before it",
                      ordio_kind_name(errand->op.kind), ordio_kind_name(before->op.kind));
    }
    errand->effects++;
    return errand->letter.number % 5 ? 0 : -EDOM;
}

static int call(void *errand, int fd)
{
    (void)fd;
    return run(errand);
}

void chore_draft(struct errand *errand)
{
    static const ordio_kind kinds[] = {ORDIO_WRITE,      ORDIO_WRITE,     ORDIO_SYNC, ORDIO_CALL,
                                       ORDIO_SHORT_TASK, ORDIO_LONG_TASK, ORDIO_NOP,  ORDIO_TIMER};
    ordio_op *op = &errand->op;
    op->kind = kinds[roll_below(&chores.crew->scene->dice, COUNT_OF(kinds))];
    op->device = op->kind < ORDIO_NOP ? chores_draw_device() : 0;
    if (op->kind == ORDIO_WRITE) {
        op->data = "x";
        op->length = 1;
        op->offset = errand->letter.number;
    } else if (op->kind == ORDIO_CALL) {
        op->call = call;
        op->argument = errand;
    } else if (has_function(errand)) {
        op->task = run;
        op->argument = errand;
    }
}

void chores_judge(void)
{
    for (uint32_t i = 0; i < chores.crew->count; i++) {
        const struct errand *errand = &chores.crew->errands[i];
        if (!can_leave_trace(errand))
            continue;
        bool has_run = has_left_trace(errand);
        if (has_run && (errand->op.flags & ORDIO_CHAINED) && !errand_succeeded(errand - 1))
            errand_blame(errand, "chains", "a link ran, though the one before it failed");
        else if (errand->effects > 1 || (!has_run && errand_succeeded(errand)))
            errand_blame(errand, "honesty", "an operation ran twice, or succeeded without running");
    }
    close(chores.file);
}
