#include "playbill.h"

#include "black_box.h"
#include "dice.h"
#include "log.h"
#include "scene.h"
#include "trace_file.h"
#include "violation.h"

static const struct {
    const char *name;
    void (*play)(struct scene *scene);
} scenes[SCENE_KINDS] = {
    [SCENE_HANG] = {"hang", play_hang},
    [SCENE_BURST] = {"burst", play_burst},
    [SCENE_MESSAGES] = {"messages", play_messages},
    [SCENE_SPLICES] = {"splices", play_splices},
    [SCENE_CONVERSATIONS] = {"conversations", play_conversations},
    [SCENE_CHAINS] = {"chains", play_chains},
    [SCENE_SERVERS] = {"servers", play_servers},
    [SCENE_LULLS] = {"lulls", play_lulls},
};

const char *scene_name(enum scene_kind kind)
{
    return scenes[kind].name;
}

static bool set_stage(struct scene *scene, const ordio_engine_options *options)
{
    const ordio_stream_options stream =
        ORDIO_OPTIONS(ordio_stream_options, .depth = SCENE_DEPTH, .group = 1,
                      .unordered = one_in(&scene->dice, 2));
    ordio_error error;
    if (ordio_engine_create(options, &scene->engine, &error) == 0 &&
        ordio_stream_create(scene->engine, &stream, &scene->stream, &error) == 0)
        return black_box_watch(scene->settings->trace_path, scene->engine);
    log_error("%s", error.message);
    return false;
}

static enum scene_kind least_played(const uint64_t played_ns[SCENE_KINDS])
{
    enum scene_kind least = SCENE_BURST;
    for (enum scene_kind kind = least; kind < SCENE_KINDS; kind++)
        least = played_ns[kind] < played_ns[least] ? kind : least;
    return least;
}

static uint64_t count_operations(ordio_engine *engine)
{
    ordio_engine_snapshot seen;
    ordio_engine_inspect(engine, &seen, sizeof seen);
    uint64_t count = 0;
    for (size_t kind = 0; kind < ORDIO_KINDS_MAX; kind++)
        count += kind == ORDIO_OPEN || kind == ORDIO_RESET ? 0 : seen.activity.work[kind].completed;
    return count;
}

bool playbill_run(const struct stress_settings *settings, ordio_engine_options options,
                  uint64_t seed, uint64_t end_ns, struct scene_tally *tally)
{
    static struct scene scene; /* after a violation its engine lives on */
    options.workers = SCENE_WORKERS;
    /* Each kind has dice of its own, so that what it draws does not depend on the clock. */
    uint64_t dice[SCENE_KINDS], played_ns[SCENE_KINDS] = {0};
    for (size_t i = 0; i < SCENE_KINDS; i++)
        dice[i] = random_next(&seed);
    for (uint32_t turn = 0; turn < SCENE_KINDS || ordio_now_ns() < end_ns; turn++) {
        enum scene_kind kind = turn < SCENE_KINDS ? turn : least_played(played_ns);
        uint64_t start_ns = ordio_now_ns();
        scene = (struct scene){
            .settings = settings, .dice = random_next(&dice[kind]), .feats = tally->feats};
        scene.has_faults = kind != SCENE_HANG && !settings->mischief && one_in(&scene.dice, 2);
        if (!set_stage(&scene, &options))
            return false;
        scenes[kind].play(&scene);
        if (scene.left_out_for)
            tally->hang_left_out_for = scene.left_out_for;
        else
            tally->played[kind]++;
        if (violation_story()) {
            trace_file_write(settings->trace_path, scene.engine); /* the run fails either way */
            break;
        }
        black_box_leave();
        tally->operations += count_operations(scene.engine);
        ordio_engine_destroy(scene.engine);
        played_ns[kind] += ordio_now_ns() - start_ns;
    }
    return true;
}
