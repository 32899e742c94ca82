/* Races that are a few steps wide, which real threads all but never meet. */
#include "counting_allocator.h"
#include "latch.h"
#include "testing.h"

#include <ordio/ordio.h>
#include <ordio/sim.h>

#include <errno.h>

enum {
    TRIES = 20000
};

static struct {
    struct latch turns;    /* for the task ahead to end */
    struct latch cancels;  /* that have returned */
    struct latch destroys; /* that are done */
    struct allocation_counts allocations;
    uint32_t try;
    uint32_t withdrawn;
} race;

static int await_latch(void *latch)
{
    return latch_await(latch, race.try) ? 0 : -ETIME;
}

static void destroy_after_last(void *context, ordio_stream *stream, const ordio_completion *done)
{
    (void)context;
    race.withdrawn += done->result == -ECANCELED;
    if (done->id == 1)
        ordio_stream_destroy(stream);
}

static void note_destroy(void *context)
{
    (void)context;
    latch_raise(&race.destroys);
}

/* Only the cancel lets the second task end early, so the stream is alive when that call begins. */
TEST(a_cancelled_task_may_have_its_stream_destroyed_before_the_cancel_returns)
{
    assert_int_equal(ordio_sim_start(1, NULL), 0);
    const ordio_engine_options options =
        ORDIO_OPTIONS(ordio_engine_options, .workers = 1, .long_threads = 1,
                      .allocator = counting_allocator(&race.allocations));
    const ordio_stream_options pushed =
        ORDIO_OPTIONS(ordio_stream_options, .depth = 2, .on_completion = destroy_after_last,
                      .on_destroyed = note_destroy);
    ordio_engine *engine;
    assert_int_equal(ordio_engine_create(&options, &engine, NULL), 0);
    for (race.try = 1; race.try <= TRIES; race.try++) {
        ordio_stream *stream;
        assert_int_equal(ordio_stream_create(engine, &pushed, &stream, NULL), 0);
        ordio_op tasks[] = {{ORDIO_LONG_TASK, .task = await_latch, .argument = &race.turns},
                            {ORDIO_LONG_TASK, .task = await_latch, .argument = &race.cancels}};
        assert_int_equal(ordio_submit(stream, tasks, 2), 0);
        latch_raise(&race.turns);
        assert_int_equal(ordio_cancel(stream, tasks[1].id), 0);
        latch_raise(&race.cancels);
        assert_true(latch_await(&race.destroys, race.try));
    }
    assert_true(race.withdrawn > 0);
    assert_int_equal(ordio_engine_destroy(engine), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        LIMITED(a_cancelled_task_may_have_its_stream_destroyed_before_the_cancel_returns),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
