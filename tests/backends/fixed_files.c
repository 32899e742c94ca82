/* A busy file's place in the ring's table must never outlive it, or lead to another. */
#include "specimens.h"
#include "steps.h"

#include <glob.h>
#include <stdio.h>
#include <sys/resource.h>

/* The kernel lists them below "UserFiles:", as "PLACE: NAME". */
static int count_registered_sockets(void)
{
    glob_t paths;
    int count = 0;
    assert_int_equal(glob("/proc/self/fdinfo/*", 0, NULL, &paths), 0);
    for (size_t i = 0; i < paths.gl_pathc; i++) {
        FILE *info = fopen(paths.gl_pathv[i], "re");
        for (char line[256]; info && fgets(line, sizeof line, info);)
            count += strstr(line, ": socket:") != NULL;
        if (info)
            fclose(info);
    }
    globfree(&paths);
    return count;
}

static void skip_without_table(struct rig *rig)
{
    if (!(inspect_engine(rig).features & ORDIO_FEATURE_FIXED_FILES))
        skip();
}

static void keep_busy(struct rig *rig, struct wire *wire)
{
    for (int i = 0; i < 50; i++) {
        assert_int_equal(run_one(rig->stream, write_text(wire->device, "x")).result, 1);
        expect_text(wire->far_end, "x");
    }
}

RIG_TEST(a_busy_socket_is_closed_at_once_beside_a_read_on_another)
{
    rig_restart(rig, (ordio_engine_options){.workers = 1});
    skip_without_table(rig);
    struct wire *leaving = plain_wire(rig), *staying = plain_wire(rig);
    EVENTUALLY(count_registered_sockets() == 0);
    keep_busy(rig, leaving);
    keep_busy(rig, staying);
    EVENTUALLY(count_registered_sockets() == 2);
    uint64_t id = submit_one(rig->stream, read_any(rig, staying->device));
    rig_settle(rig);

    assert_int_equal(ordio_device_remove(rig->engine, leaving->device), 0);
    EVENTUALLY(has_input(leaving->far_end));
    assert_int_equal(ordio_cancel(rig->stream, id), 0);
    expect_completion(rig->stream, id, -ECANCELED);
}

RIG_TEST(places_are_reused_and_a_full_table_is_no_failure)
{
    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &usual), 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, usual.rlim_max}), 0);
    rig_restart(rig, (ordio_engine_options){.workers = 1});
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &usual), 0);
    skip_without_table(rig);

    struct wire *wires[70];
    for (size_t i = 0; i < COUNT_OF(wires); i++)
        keep_busy(rig, wires[i] = plain_wire(rig));
    EVENTUALLY(count_registered_sockets() == 64);
    for (size_t i = 0; i < COUNT_OF(wires); i++) {
        wire_hang_up(wires[i]);
        EVENTUALLY(rig_inspect(rig, wires[i]->device).repairs == 1);
    }
    for (size_t i = COUNT_OF(wires); i > 0; i--)
        keep_busy(rig, wires[i - 1]);
    EVENTUALLY(count_registered_sockets() == 64);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIGGED(a_busy_socket_is_closed_at_once_beside_a_read_on_another),
        RIGGED(places_are_reused_and_a_full_table_is_no_failure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
