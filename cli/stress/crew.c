#include "crew.h"

#include "dice.h"
#include "macros.h"
#include "violation.h"

#include <errno.h>
#include <string.h>

void errand_blame(const struct errand *errand, const char *promise, const char *what)
{
    const ordio_op *op = &errand->op;
    const ordio_completion *done = &errand->completion;
    violation(NULL, NULL, promise,
              "%s\n  operation %u: %s, flags %#x, tied to connection %u%s%s\n"
              "    %s with %d (%s) on connection %u%s",
              what, errand->letter.number, ordio_kind_name(op->kind), op->flags, op->connection,
              op->deadline_ns ? ", with a deadline" : "",
              errand->was_cancelled ? ", cancel asked for" : "",
              errand->has_ended ? "finished" : "not finished,", done->result,
              strerror(MAX(-done->result, 0)), done->connection,
              done->may_have_taken_effect ? ", may have taken effect" : "");
}

static void check_link(const struct errand *link, _Atomic uint64_t *feats)
{
    const struct errand *before = link - 1;
    const ordio_completion *done = &link->completion;
    bool has_started = done->result >= 0 || done->started_ns || done->may_have_taken_effect;
    if (!before->has_ended)
        errand_blame(link, "chains", "a link completed ahead of the one before it");
    else if (!errand_succeeded(before) && has_started)
        errand_blame(link, "chains", "a link started, though the one before it failed");
    else if (errand_succeeded(before) && done->result == -ECANCELED && !link->was_cancelled)
        errand_blame(link, "chains", "a link was dropped, though the one before it succeeded");
    feats[FEAT_LINKS_RUN] += has_started;
    feats[FEAT_LINKS_SKIPPED] += !errand_succeeded(before);
}

/* A link can also end as cancelled, which check_link judges. A receive that tells of a break gives
 * its connection's cause, which can be a time limit of the device's. */
static void check_cause(const struct errand *errand)
{
    bool may_be_cancelled = errand->was_cancelled || (errand->op.flags & ORDIO_CHAINED);
    bool tells_of_break = errand->op.kind == ORDIO_RECEIVE && errand->completion.started_ns;
    bool may_expire = errand->op.deadline_ns || tells_of_break ||
                      (errand->op.kind == ORDIO_EXCHANGE && errand->op.reply_timeout_ns);
    if (errand->completion.result == -ECANCELED && !may_be_cancelled)
        errand_blame(errand, "honesty", "an operation ended as cancelled, and nobody had asked");
    if (errand->completion.result == -ETIMEDOUT && !may_expire)
        errand_blame(errand, "honesty", "an operation without a time limit timed out");
}

static void deliver(struct outlet *outlet, const ordio_completion *completion)
{
    struct errand *errand = completion->pointer;
    if (errand->has_ended || errand->outlet != outlet || errand->op.id != completion->id) {
        errand_blame(errand, "once", "an operation completed when it was not outstanding");
        return;
    }
    errand->has_ended = true;
    errand->completion = *completion;
    if (completion->id != outlet->delivered++ && !outlet->options.unordered)
        errand_blame(errand, "order", "an operation completed out of its turn");
    check_cause(errand);
    if (errand->op.flags & ORDIO_CHAINED)
        check_link(errand, outlet->crew->scene->feats);
    outlet->crew->on_end(errand);
}

/* A stream that only its worker submits to has no other chance. */
static void offer_chance(struct outlet *outlet)
{
    struct crew *crew = outlet->crew;
    bool is_idle = outlet->options.worker_only && outlet->delivered == outlet->submitted;
    if (crew->on_chance && one_in(&crew->scene->dice, is_idle ? 1 : 8))
        crew->on_chance(outlet);
}

static void on_completion(void *context, ordio_stream *stream, const ordio_completion *completion)
{
    (void)stream;
    struct outlet *outlet = context;
    pthread_mutex_lock(&outlet->crew->lock);
    deliver(outlet, completion);
    offer_chance(outlet);
    pthread_mutex_unlock(&outlet->crew->lock);
}

static void on_room(void *context, ordio_stream *stream)
{
    (void)stream;
    struct outlet *outlet = context;
    pthread_mutex_lock(&outlet->crew->lock);
    offer_chance(outlet);
    pthread_mutex_unlock(&outlet->crew->lock);
}

static void open_outlet(struct crew *crew, struct outlet *outlet)
{
    uint64_t *dice = &crew->scene->dice;
    bool is_first = outlet == crew->outlets;
    ordio_stream_options options = ORDIO_OPTIONS(ordio_stream_options, .context = outlet);
    options.depth = is_first ? ERRANDS : BATCH_ERRANDS * roll_scale(dice, 16);
    options.group = 1 + roll_below(dice, SCENE_WORKERS);
    options.unordered = is_first || one_in(dice, 2);
    if (one_in(dice, 2)) {
        options.on_completion = on_completion;
        options.on_room = on_room;
        options.worker_only = !is_first && one_in(dice, 4);
    }
    *outlet = (struct outlet){.crew = crew, .options = options};
    ordio_error error;
    if (ordio_stream_create(crew->scene->engine, &options, &outlet->stream, &error) < 0)
        violation(NULL, NULL, "set-up", "no stream: %s", error.message);
}

void crew_start(struct crew *crew, struct scene *scene, void (*on_end)(struct errand *errand))
{
    crew->scene = scene;
    crew->on_end = on_end;
    crew->on_chance = NULL;
    crew->count = crew->drafted = 0;
    pthread_mutex_init(&crew->lock, NULL);
    pthread_mutex_lock(&crew->lock);
    for (size_t i = 0; i < OUTLETS; i++)
        open_outlet(crew, &crew->outlets[i]);
}

struct errand *crew_draft(struct crew *crew)
{
    uint32_t number = crew->count + crew->drafted;
    if (number == ERRANDS || crew->drafted == BATCH_ERRANDS)
        return NULL;
    crew->drafted++;
    struct errand *errand = &crew->errands[number];
    *errand = (struct errand){.op.pointer = errand, .letter.number = number};
    return errand;
}

bool crew_submit(struct outlet *outlet)
{
    struct crew *crew = outlet->crew;
    struct errand *errands = &crew->errands[crew->count];
    uint32_t count = crew->drafted;
    crew->drafted = 0;
    ordio_op ops[BATCH_ERRANDS];
    for (uint32_t i = 0; i < count; i++) {
        ops[i] = errands[i].op;
        if (crew->scene->settings->mischief == STRESS_MISCHIEF_UNTIE)
            ops[i].connection = 0;
        if (crew->scene->settings->mischief == STRESS_MISCHIEF_UNCHAIN)
            ops[i].flags &= ~(uint32_t)ORDIO_CHAINED;
    }
    int result = count ? ordio_submit(outlet->stream, ops, count) : -EAGAIN;
    if (result == -EINVAL)
        errand_blame(errands, "bounds", "a sound batch was refused");
    if (result < 0)
        return false;
    for (uint32_t i = 0; i < count; i++) {
        errands[i].op.id = ops[i].id;
        errands[i].outlet = outlet;
    }
    outlet->submitted += count;
    crew->count += count;
    return true;
}

static void reap(struct outlet *outlet)
{
    ordio_completion done;
    while (!outlet->options.on_completion && ordio_reap(outlet->stream, &done, 1, 0) > 0)
        deliver(outlet, &done);
}

void crew_rest(struct crew *crew)
{
    scene_rest(&crew->lock);
    for (struct outlet *outlet = crew->outlets; outlet < crew->outlets + OUTLETS; outlet++) {
        reap(outlet);
        if (!outlet->is_closed || outlet->delivered < outlet->submitted)
            continue;
        pthread_mutex_unlock(&crew->lock);
        ordio_stream_destroy(outlet->stream);
        pthread_mutex_lock(&crew->lock);
        open_outlet(crew, outlet);
    }
}

void crew_cancel_one(struct crew *crew)
{
    if (crew->count == 0)
        return;
    struct errand *errand =
        &crew->errands[crew->count - roll_scale(&crew->scene->dice, crew->count)];
    if (errand->has_ended)
        return;
    errand->was_cancelled = true;
    ordio_cancel(errand->outlet->stream, errand->op.id);
}

/* NULL stands for every outlet. */
static void expect_cancels(struct crew *crew, const struct outlet *outlet)
{
    for (struct errand *errand = crew->errands; errand < crew->errands + crew->count; errand++)
        errand->was_cancelled |= !errand->has_ended && (!outlet || errand->outlet == outlet);
}

void crew_close_one(struct crew *crew)
{
    struct outlet *outlet = &crew->outlets[roll_below(&crew->scene->dice, OUTLETS)];
    expect_cancels(crew, outlet);
    outlet->is_closed = true;
    ordio_stream_close(outlet->stream);
}

void crew_stop(struct crew *crew)
{
    crew->on_chance = NULL;
    expect_cancels(crew, NULL);
    pthread_mutex_unlock(&crew->lock);
    scene_stop(crew->scene);
    if (violation_story())
        return;
    for (size_t i = 0; i < OUTLETS; i++)
        reap(&crew->outlets[i]);
    for (uint32_t i = 0; i < crew->count; i++) {
        if (!crew->errands[i].has_ended)
            errand_blame(&crew->errands[i], "once", "an operation outlasted its engine");
    }
    pthread_mutex_destroy(&crew->lock);
}
