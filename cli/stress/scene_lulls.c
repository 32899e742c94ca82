/* One thing at a time happens on an idle engine, and is waited for in one long sleep. Elsewhere the
 * next operation or poll makes up for a lost wake-up; here nothing does. */
#include "dice.h"
#include "macros.h"
#include "pair.h"
#include "scene.h"
#include "violation.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    STEPS = 100,
    PAUSE_MAX_US = 128, /* past the time that a thread spins for */
};

enum file {
    FILE_BUSY,
    FILE_BLOCKED,
    FILES
};

struct lull {
    struct scene *scene;
    ordio_stream *pulled; /* unordered */
    ordio_stream *pushed; /* with room for one */
    bool polls;           /* it waits for the stream's fd, as another event loop would */
    int memory;           /* behind both files */
    ordio_device files[FILES];
    ordio_device line;
    int peer;
    char byte;
    pthread_mutex_t gate;
};

/* So that what comes next meets the engine's threads at any point of their way to sleep. */
static void pause_at_random(struct lull *lull)
{
    uint64_t *dice = &lull->scene->dice;
    if (one_in(dice, 2))
        scene_sleep(roll_time_ns(dice, PAUSE_MAX_US));
}

/* A wait that runs to its limit can still succeed, by its last look. */
static bool was_woken(uint64_t since_ns, const char *what)
{
    if (ordio_now_ns() - since_ns >= PATIENCE_NS)
        violation(NULL, NULL, "wake-ups", "on an idle engine, %s waited until its time was up",
                  what);
    return !violation_story();
}

static bool expect(int result, int right, const char *what)
{
    if (result != right)
        violation(NULL, NULL, "wake-ups", "on an idle engine, %s gave %d, not %d", what, result,
                  right);
    return !violation_story();
}

static bool submit(struct lull *lull, ordio_op *op)
{
    if (lull->scene->settings->mischief == STRESS_MISCHIEF_OVERSLEEP)
        op->start_ns = ordio_now_ns() + 2 * PATIENCE_NS;
    return expect(ordio_submit(lull->pulled, op, 1), 0, "a submit");
}

static void await(struct lull *lull, int right, const char *what)
{
    uint64_t since_ns = ordio_now_ns();
    ordio_completion done = {0};
    int count = 0;
    if (!lull->polls)
        count = ordio_reap(lull->pulled, &done, 1, PATIENCE_NS);
    while (lull->polls && count == 0 && await_input(ordio_stream_fd(lull->pulled), PATIENCE_NS))
        count = ordio_reap(lull->pulled, &done, 1, 0);
    if (was_woken(since_ns, what) && expect(count, 1, "a reap"))
        expect(done.result, right, what);
}

static int do_nothing(void *argument)
{
    (void)argument;
    return 0;
}

static int call_nothing(void *argument, int fd)
{
    (void)argument, (void)fd;
    return 0;
}

static int pass_gate(void *gate, int fd)
{
    (void)fd;
    pthread_mutex_lock(gate);
    pthread_mutex_unlock(gate);
    return 0;
}

static void run_without_device(struct lull *lull)
{
    static const ordio_kind kinds[] = {ORDIO_NOP, ORDIO_TIMER, ORDIO_SHORT_TASK, ORDIO_LONG_TASK};
    uint64_t *dice = &lull->scene->dice;
    ordio_op op = {.kind = kinds[roll_below(dice, COUNT_OF(kinds))], .task = do_nothing};
    if (op.kind == ORDIO_TIMER)
        op.start_ns = ordio_now_ns() + roll_time_ns(dice, PAUSE_MAX_US);
    if (submit(lull, &op))
        await(lull, 0, "an operation without a device");
}

static void use_file(struct lull *lull)
{
    static const ordio_kind kinds[] = {ORDIO_READ, ORDIO_WRITE, ORDIO_CALL};
    ordio_op op = {.kind = kinds[roll_below(&lull->scene->dice, COUNT_OF(kinds))],
                   .flags = ORDIO_IDEMPOTENT,
                   .device = lull->files[FILE_BUSY]};
    if (op.kind == ORDIO_CALL) {
        op.call = call_nothing;
    } else {
        op.buffer = &lull->byte;
        op.length = 1;
    }
    if (submit(lull, &op))
        await(lull, op.kind != ORDIO_CALL, "an operation on a file");
}

static void reopen_file(struct lull *lull)
{
    ordio_device_repair(lull->scene->engine, lull->files[FILE_BUSY], ORDIO_REPAIR_REOPEN);
    use_file(lull);
}

/* The second operation needs a second thread, which the system may refuse for a while. */
static void use_file_beside_blocked_call(struct lull *lull)
{
    ordio_op op = {.kind = ORDIO_CALL,
                   .device = lull->files[FILE_BLOCKED],
                   .call = pass_gate,
                   .argument = &lull->gate};
    pthread_mutex_lock(&lull->gate);
    if (submit(lull, &op)) {
        pause_at_random(lull);
        use_file(lull);
    }
    pthread_mutex_unlock(&lull->gate);
    if (!violation_story())
        await(lull, 0, "a call that had been blocked");
}

static void read_line(struct lull *lull)
{
    ordio_op op = {.kind = ORDIO_READ, .device = lull->line, .buffer = &lull->byte, .length = 1};
    if (!submit(lull, &op))
        return;
    pause_at_random(lull);
    if (one_in(&lull->scene->dice, 2)) {
        ordio_cancel(lull->pulled, op.id);
        await(lull, -ECANCELED, "a read that was cancelled");
    } else if (scene_has(write(lull->peer, "x", 1), "write")) {
        await(lull, 1, "a read whose input had come");
    }
}

static void wait_for_room(struct lull *lull)
{
    for (int i = 0; i < 2 && !violation_story(); i++) {
        uint64_t since_ns = ordio_now_ns();
        int result =
            ordio_submit_wait(lull->pushed, &(ordio_op){.kind = ORDIO_NOP}, 1, PATIENCE_NS);
        if (was_woken(since_ns, "a submit"))
            expect(result, 0, "a submit");
    }
}

static void ignore(void *context, ordio_stream *stream, const ordio_completion *completion)
{
    (void)context, (void)stream, (void)completion;
}

static uint32_t draw_group(struct lull *lull)
{
    return 1 + roll_below(&lull->scene->dice, SCENE_WORKERS);
}

static bool open_streams(struct lull *lull)
{
    const ordio_stream_options pulled =
        ORDIO_OPTIONS(ordio_stream_options, .unordered = true, .group = draw_group(lull));
    const ordio_stream_options pushed = ORDIO_OPTIONS(
        ordio_stream_options, .depth = 1, .on_completion = ignore, .group = draw_group(lull));
    ordio_error error;
    if (ordio_stream_create(lull->scene->engine, &pulled, &lull->pulled, &error) < 0 ||
        ordio_stream_create(lull->scene->engine, &pushed, &lull->pushed, &error) < 0)
        violation(NULL, NULL, "set-up", "no stream: %s", error.message);
    return !violation_story();
}

/* No time limit of theirs may wake the engine before the scene's own has passed. */
static bool open_files(struct lull *lull)
{
    lull->memory = memfd_create("ordio-stress", MFD_CLOEXEC);
    if (!scene_has(lull->memory, "file") || !scene_has(write(lull->memory, "x", 1), "write"))
        return false;
    const ordio_device_options options =
        ORDIO_OPTIONS(ordio_device_options, .name = "lull-file", .group = draw_group(lull),
                      .retry_min_ns = ORDIO_MICROSECOND, .retry_max_ns = 100 * ORDIO_MICROSECOND,
                      .hold_ns = 2 * PATIENCE_NS, .open_timeout_ns = 2 * PATIENCE_NS);
    for (size_t i = 0; i < FILES; i++)
        lull->files[i] = scene_add_file(lull->scene, lull->memory, &options);
    return !violation_story();
}

/* The one fault that changes no result, and ends by itself. */
static void refuse_threads_at_times(struct scene *scene)
{
    const ordio_fault_rule rule = {.fault = ORDIO_FAULT_NO_THREADS,
                                   .probability = 0.5 / roll_scale(&scene->dice, 16),
                                   .duration_ns = roll_time_ns(&scene->dice, 2000)};
    expect(ordio_faults_set(scene->engine, &rule, 1, random_next(&scene->dice), NULL), 0,
           "a fault rule");
}

void play_lulls(struct scene *scene)
{
    static void (*const steps[])(struct lull *) = {
        run_without_device,           use_file,  reopen_file,
        use_file_beside_blocked_call, read_line, wait_for_room,
    };
    static struct lull lull = {.gate = PTHREAD_MUTEX_INITIALIZER};
    struct pair pair = pair_open(AF_UNIX, SOCK_STREAM);
    lull.scene = scene;
    lull.polls = one_in(&scene->dice, 4);
    lull.peer = pair.far;
    lull.line = scene_adopt(scene, pair.near, "lull-line", draw_group(&lull));
    if (!lull.line || !open_streams(&lull) || !open_files(&lull))
        return;

    if (scene->has_faults && !scene->settings->faults.count)
        refuse_threads_at_times(scene);
    for (uint32_t i = 0; i < STEPS && !violation_story(); i++) {
        pause_at_random(&lull);
        steps[roll_below(&scene->dice, COUNT_OF(steps))](&lull);
    }
    scene_stop(scene);
    close(lull.peer);
    close(lull.memory);
}
