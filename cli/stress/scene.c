#include "scene.h"

#include "clock.h"
#include "macros.h"
#include "random.h"
#include "violation.h"
#include "weather.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

/* Some faults last until the rules change. */
#define FAULTS_HOLD_UP_MAX_NS (10 * ORDIO_MILLISECOND)

bool scene_has(long result, const char *what)
{
    if (result < 0)
        violation(NULL, NULL, "set-up", "no %s: %s", what, strerror(errno));
    return result >= 0;
}

ordio_device scene_adopt_with(struct scene *scene, int fd, const ordio_device_options *options)
{
    if (!scene_has(fd, options->name))
        return 0;
    ordio_device device;
    ordio_error error;
    if (ordio_device_add_fd(scene->engine, fd, options, &device, &error) == 0 &&
        ordio_device_wait(scene->engine, device, PATIENCE_NS, &error) == 0)
        return device;
    violation(NULL, NULL, "set-up", "%s does not come up: %s", options->name, error.message);
    return 0;
}

ordio_device scene_adopt(struct scene *scene, int fd, const char *name, uint32_t group)
{
    return scene_adopt_with(scene, fd,
                            &ORDIO_OPTIONS(ordio_device_options, .name = name, .group = group));
}

ordio_device scene_add_file(struct scene *scene, int fd, const ordio_device_options *options)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    ordio_device device;
    ordio_error error;
    if (ordio_device_add_file(scene->engine, path, NULL, options, &device, &error) == 0)
        return device;
    violation(NULL, NULL, "set-up", "a file cannot be added: %s", error.message);
    return 0;
}

void scene_start_faults(struct scene *scene)
{
    if (!scene->has_faults)
        return;
    const struct fault_rules *own = &scene->settings->faults;
    const struct fault_rules faults = own->count ? *own : weather_draw(&scene->dice);
    for (size_t i = 0; i < faults.count; i++)
        scene->fakes_hang_ups |=
            faults.rules[i].error == -ECONNRESET || faults.rules[i].error == -EPIPE;
    if (!fault_rules_apply(&faults, scene->engine, random_next(&scene->dice)))
        violation(NULL, NULL, "set-up", "the faults were refused");
}

bool scene_submit(struct scene *scene, ordio_op *ops, uint32_t count)
{
    scene->quiet_since_ns = ordio_now_ns();
    return scene_expect(scene, ordio_submit(scene->stream, ops, count), 0, "bounds", "a submit");
}

void scene_sleep(uint64_t duration_ns)
{
    const struct timespec duration = timespec_from_ns(duration_ns);
    nanosleep(&duration, NULL);
}

void scene_rest(pthread_mutex_t *lock)
{
    pthread_mutex_unlock(lock);
    scene_sleep(20 * ORDIO_MICROSECOND);
    pthread_mutex_lock(lock);
}

uint32_t scene_reap(struct scene *scene)
{
    if (scene->sink)
        sink_drain(scene->sink);
    ordio_completion done[256];
    int count = ordio_reap(scene->stream, done, COUNT_OF(done), 100 * ORDIO_MICROSECOND);
    for (int i = 0; i < count; i++)
        scene->results[done[i].tag] = done[i].result;

    uint64_t now_ns = ordio_now_ns();
    if (count > 0)
        scene->quiet_since_ns = now_ns;
    else if (now_ns - scene->quiet_since_ns > PATIENCE_NS)
        violation(NULL, NULL, "progress", "an operation of a scene does not complete");
    else if (now_ns - scene->quiet_since_ns > FAULTS_HOLD_UP_MAX_NS && scene->has_faults)
        ordio_faults_set(scene->engine, NULL, 0, 0, NULL);
    return (uint32_t)MAX(count, 0);
}

bool scene_await(struct scene *scene, uint32_t count)
{
    for (uint32_t ended = 0; ended < count && !violation_story();)
        ended += scene_reap(scene);
    return !violation_story();
}

bool scene_run(struct scene *scene, ordio_op *ops, uint32_t count)
{
    return scene_submit(scene, ops, count) && scene_await(scene, count);
}

bool scene_expect(const struct scene *scene, int result, int right, const char *promise,
                  const char *what)
{
    if (result != right && (result >= 0 || !scene->has_faults))
        violation(NULL, NULL, promise, "%s gave %d (%s), not %d", what, result,
                  strerror(MAX(-result, 0)), right);
    return result == right;
}

void scene_stop(struct scene *scene)
{
    ordio_error error;
    ordio_faults_set(scene->engine, NULL, 0, 0, NULL);
    if (!violation_story() && ordio_engine_stop(scene->engine, PATIENCE_NS, &error) < 0)
        violation(NULL, NULL, "progress", "the engine does not stop: %s", error.message);
}
