/* A scene is a short play on an engine of its own, with one thread at both ends of its devices. So
 * it knows what each result has to be, which the storm's drivers cannot. */
#ifndef ORDIO_CLI_STRESS_SCENE_H
#define ORDIO_CLI_STRESS_SCENE_H

#include "feat.h"
#include "settings.h"
#include "sink.h"

#include <ordio/ordio.h>

#include <pthread.h>

enum {
    SCENE_WORKERS = 2,
    SCENE_DEPTH = 4096
};

struct scene {
    const struct stress_settings *settings;
    uint64_t dice;
    ordio_engine *engine;
    ordio_stream *stream; /* a pull stream, on the first worker */
    /* Under faults any operation may fail, but what succeeds must still be right. */
    bool has_faults;
    bool fakes_hang_ups; /* a fault may pass for the peer's close, and hide the input that waits */
    struct sink *sink;   /* if set, it is drained during waits */
    int left_out_for;    /* the errno with which the host refused what the scene needs */
    _Atomic uint64_t *feats; /* the run's counts, by enum feat */
    uint64_t quiet_since_ns;
    int32_t results[SCENE_DEPTH]; /* by tag */
};

/* After a violation these return at once, and the engine may still hold their memory. */
void play_burst(struct scene *scene);
void play_messages(struct scene *scene);
void play_splices(struct scene *scene);
void play_hang(struct scene *scene);
void play_conversations(struct scene *scene);
void play_chains(struct scene *scene);
void play_servers(struct scene *scene);
void play_lulls(struct scene *scene);

/* False, with a violation, if a call that sets the scene gave less than 0 and set errno. */
bool scene_has(long result, const char *what);

/* Hands the fd to the engine, and waits for the device. 0 after a violation. */
ordio_device scene_adopt(struct scene *scene, int fd, const char *name, uint32_t group);
ordio_device scene_adopt_with(struct scene *scene, int fd, const ordio_device_options *options);

/* Adds a device that opens the fd's file anew, so it can be reopened. 0 after a violation. */
ordio_device scene_add_file(struct scene *scene, int fd, const ordio_device_options *options);

/* Sets the faults, if it is to have any. For once its devices are up. */
void scene_start_faults(struct scene *scene);

/* Each tag is a place in `results`. False if they were refused, which only faults excuse. */
bool scene_submit(struct scene *scene, ordio_op *ops, uint32_t count);

void scene_sleep(uint64_t duration_ns);

/* Leaves the processor, and the lock that its callbacks need, to the engine for a moment. */
void scene_rest(pthread_mutex_t *lock);

/* Waits a moment, and returns how many completions it put in `results`. */
uint32_t scene_reap(struct scene *scene);

/* These are false after a violation, or if the operations were refused. */
bool scene_await(struct scene *scene, uint32_t count);
bool scene_run(struct scene *scene, ordio_op *ops, uint32_t count);

/* Whether the result is the right one. If not, that is a violation, unless faults excuse it. */
bool scene_expect(const struct scene *scene, int result, int right, const char *promise,
                  const char *what);

/* Ends the faults and stops the engine, which closes the devices. May be repeated. */
void scene_stop(struct scene *scene);

#endif
