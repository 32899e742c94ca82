#include "pipes.h"

#include <fcntl.h>
#include <unistd.h>

_Static_assert(PIPES_MAX == 32, "`lent` has a bit for each");

static bool open_pipe(struct pipe *pipe)
{
    int ends[2];
    if (pipe2(ends, O_NONBLOCK | O_CLOEXEC) < 0)
        return false;
    *pipe = (struct pipe){.out = ends[0], .in = ends[1], .is_open = true};
    return fcntl(pipe->in, F_SETPIPE_SZ, PIPE_SIZE) >= 0;
}

struct pipe *pipes_borrow(struct pipes *pipes)
{
    uint32_t lent = pipes->lent;
    int index;
    do {
        if (lent == UINT32_MAX)
            return NULL;
        index = __builtin_ctz(~lent);
    } while (!atomic_compare_exchange_weak(&pipes->lent, &lent, lent | UINT32_C(1) << index));

    struct pipe *pipe = &pipes->all[index];
    if (pipe->is_open || open_pipe(pipe))
        return pipe;
    pipes_return(pipes, pipe, false);
    return NULL;
}

void pipes_return(struct pipes *pipes, struct pipe *pipe, bool is_empty)
{
    if (pipe->is_open && !is_empty) {
        close(pipe->out);
        close(pipe->in);
        pipe->is_open = false;
    }
    pipes->lent &= ~(UINT32_C(1) << (pipe - pipes->all));
}
