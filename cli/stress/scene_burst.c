/* Many small writes and exchanges are ended all at once, while they flow. The peer has to be left
 * with a prefix of them. */
#include "dice.h"
#include "host.h"
#include "macros.h"
#include "scene.h"
#include "violation.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/time.h>

enum ending {
    BY_CLOSE,
    BY_STOP,
    BY_REMOVAL,
    BY_DEADLINE,
    BY_DESTROY, /* drops the completions, without which a fault's hole cannot be told from others */
    ENDINGS
};

struct burst {
    struct scene *scene;
    ordio_device device;
    enum ending ending;
    bool is_choked;     /* the peer takes nothing until about the time of the ending */
    uint64_t relief_ns; /* how long after its start */
    uint32_t count;
    uint32_t numbers[SCENE_DEPTH]; /* what each one sends: its place */
    ordio_op ops[SCENE_DEPTH];
    struct sink sink;
};

/* So that the burst does not always start at the stream's first record. */
static bool wear_stream(struct burst *burst)
{
    uint32_t count = roll_scale(&burst->scene->dice, SCENE_DEPTH);
    for (uint32_t i = 0; i < count; i++)
        burst->ops[i] = (ordio_op){.kind = ORDIO_TIMER};
    return scene_run(burst->scene, burst->ops, count);
}

static void draw_ops(struct burst *burst)
{
    uint64_t *dice = &burst->scene->dice;
    uint32_t exchanges_in_16 = one_in(dice, 2) ? 0 : roll_scale(dice, 16);
    uint64_t deadline_ns =
        burst->ending == BY_DEADLINE ? ordio_now_ns() + 100 * roll_time_ns(dice, 50) : 0;
    for (uint32_t i = 0; i < burst->count; i++) {
        bool is_exchange = roll_below(dice, 16) < exchanges_in_16;
        burst->numbers[i] = i;
        burst->scene->results[i] = -ECANCELED; /* unless a completion says otherwise */
        burst->ops[i] = (ordio_op){.kind = is_exchange ? ORDIO_EXCHANGE : ORDIO_WRITE,
                                   .flags = is_exchange ? ORDIO_SEND_ONLY : 0,
                                   .device = burst->device,
                                   .data = &burst->numbers[i],
                                   .length = sizeof burst->numbers[i],
                                   .deadline_ns = deadline_ns,
                                   .tag = i};
    }
}

static void doze(int signal)
{
    (void)signal;
    int saved = errno;
    poll(NULL, 0, 1);
    errno = saved;
}

/* Stops this thread for a moment, soon, as a scheduler might; 0 calls that off. The engine's
 * threads take no signals. A simulation's scheduler does this by itself. */
static void doze_in(uint32_t delay_us)
{
    if (host_is_simulated())
        return;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = doze, .sa_flags = SA_RESTART}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = delay_us}, NULL);
}

static void end_all(struct burst *burst)
{
    struct scene *scene = burst->scene;
    doze_in(one_in(&scene->dice, 4) ? 0 : 1 + roll_below(&scene->dice, 50));
    if (burst->ending == BY_CLOSE)
        ordio_stream_close(scene->stream);
    else if (burst->ending == BY_STOP)
        ordio_engine_stop(scene->engine, 0, NULL);
    else if (burst->ending == BY_REMOVAL)
        ordio_device_remove(scene->engine, burst->device);
    else if (burst->ending == BY_DESTROY)
        ordio_stream_destroy(scene->stream);
    doze_in(0);
}

static void *relieve(void *context)
{
    struct burst *burst = context;
    scene_sleep(burst->relief_ns);
    sink_drain(&burst->sink);
    return NULL;
}

/* The ending meets a send that waits in the kernel, and room for it comes in the midst of that. */
static void end_while_choked(struct burst *burst)
{
    uint64_t *dice = &burst->scene->dice;
    scene_sleep(roll_time_ns(dice, 2000));
    burst->relief_ns = roll_time_ns(dice, 1000);
    pthread_t peer;
    errno = pthread_create(&peer, NULL, relieve, burst);
    if (!scene_has(-errno, "thread"))
        return;
    end_all(burst);
    pthread_join(peer, NULL);
}

static void send_and_end(struct burst *burst)
{
    struct scene *scene = burst->scene;
    bool makes_hole = scene->settings->mischief == STRESS_MISCHIEF_HOLE;
    /* One that is never due holds back the rest, which are ready the moment that it is dropped. */
    bool holds_back = makes_hole || one_in(&scene->dice, 2);
    uint32_t span = holds_back ? roll_scale(&scene->dice, burst->count) : burst->count;
    uint32_t wanted = roll_scale(&scene->dice, span) - 1;
    ordio_op *held = &burst->ops[span - 1];
    draw_ops(burst);
    if (holds_back)
        held->start_ns = ordio_now_ns() + 2 * PATIENCE_NS;
    if (!scene_submit(scene, burst->ops, burst->count))
        return;
    if (makes_hole) {
        ordio_cancel(scene->stream, held->id);
        wanted = burst->count;
    }

    uint32_t ended = 0;
    while (!burst->is_choked && ended < wanted && !violation_story())
        ended += scene_reap(scene);
    (burst->is_choked ? end_while_choked : end_all)(burst);
    if (burst->ending != BY_DESTROY)
        scene_await(scene, burst->count - ended);
}

static bool was_dropped(int result)
{
    return result == -ECANCELED || result == -ENODEV || result == -ETIMEDOUT;
}

/* Only one that a fault has failed may be missing before another. */
static void check_prefix(const struct burst *burst)
{
    static const char *const causes[ENDINGS] = {"a close", "a stop", "a removal", "a deadline",
                                                "a destroy"};
    const struct sink *sink = &burst->sink;
    const size_t size = sizeof burst->numbers[0];
    size_t at = 0;
    for (uint32_t i = 0; i < burst->count; i++) {
        int result = burst->scene->results[i];
        bool has_more = sink->length - at >= size;
        if (has_more && memcmp(sink->bytes + at, &burst->numbers[i], size) == 0)
            at += size;
        else if (result >= 0)
            violation(NULL, NULL, "data", "write %u of a burst succeeded, and is missing", i);
        else if (has_more && (was_dropped(result) || !burst->scene->has_faults))
            violation(NULL, NULL, "prefix",
                      "after %s, the peer of a burst of %u lacks write %u (%s), but got later ones",
                      causes[burst->ending], burst->count, i, strerror(-result));
    }
    if (sink->length - at >= size)
        violation(NULL, NULL, "data", "the peer of a burst got more than was sent");
}

/* The peer sends nothing, but a line with `split` has another driver. */
static int64_t split_nothing(void *context, ordio_input *input)
{
    (void)context, (void)input;
    return -1;
}

void play_burst(struct scene *scene)
{
    static struct burst burst;
    uint64_t *dice = &scene->dice;
    burst.scene = scene;
    burst.ending = roll_below(dice, scene->has_faults ? BY_DESTROY : ENDINGS);
    burst.count = SCENE_DEPTH + 1 - roll_scale(dice, SCENE_DEPTH);
    int fd = sink_open(&burst.sink, dice);
    burst.is_choked = !scene->settings->mischief && one_in(dice, 3);
    if (burst.is_choked && fd >= 0)
        sink_choke(&burst.sink, fd);
    ordio_device_options options = ORDIO_OPTIONS(ordio_device_options, .name = "burst");
    options.group = one_in(dice, 4) ? 1 : SCENE_WORKERS;
    options.split = one_in(dice, 2) ? split_nothing : NULL;
    burst.device = scene_adopt_with(scene, fd, &options);
    if (!burst.device || !wear_stream(&burst))
        return;

    scene->sink = &burst.sink;
    scene_start_faults(scene);
    send_and_end(&burst);
    scene_stop(scene);
    sink_close(&burst.sink);
    check_prefix(&burst);
}
