#include "sink.h"

#include "dice.h"
#include "macros.h"
#include "pair.h"
#include "violation.h"

#include <errno.h>
#include <unistd.h>

int sink_open(struct sink *sink, uint64_t *dice)
{
    struct pair pair = pair_open(one_in(dice, 4) ? AF_INET : AF_UNIX, SOCK_STREAM);
    if (pair.near >= 0 && one_in(dice, 4))
        setsockopt(pair.near, SOL_SOCKET, SO_SNDBUF, &(int){4096}, sizeof(int));
    sink->fd = pair.far;
    sink->ballast = sink->length = 0;
    return pair.near;
}

void sink_choke(struct sink *sink, int near)
{
    setsockopt(near, SOL_SOCKET, SO_SNDBUF, &(int){4096}, sizeof(int));
    for (ssize_t count; (count = send(near, sink->bytes, 4096, MSG_DONTWAIT)) > 0;)
        sink->ballast += (size_t)count;
}

static ssize_t take(struct sink *sink)
{
    size_t room = SINK_CAPACITY - sink->length;
    ssize_t count = recv(sink->fd, sink->bytes + sink->length,
                         sink->ballast ? MIN(sink->ballast, room) : room, MSG_DONTWAIT);
    if (count > 0 && sink->ballast)
        sink->ballast -= (size_t)count;
    else if (count > 0)
        sink->length += (size_t)count;
    return count;
}

bool sink_drain(struct sink *sink)
{
    ssize_t count;
    while ((count = take(sink)) > 0)
        continue;
    return count < 0 && errno == EAGAIN;
}

void sink_close(struct sink *sink)
{
    while (!violation_story() && sink_drain(sink)) {
        if (!await_input(sink->fd, PATIENCE_NS))
            violation(NULL, NULL, "leak", "a connection has outlived its device");
    }
    close(sink->fd);
}
