#include "fixed_files.h"

#include "invariant.h"
#include "macros.h"

#include <string.h>
#include <sys/resource.h>

bool fixed_files_open(struct fixed_files *table, struct io_uring *ring)
{
    struct rlimit limit = {0}; /* the kernel refuses a larger table */
    getrlimit(RLIMIT_NOFILE, &limit);
    uint32_t words = (uint32_t)MIN(limit.rlim_cur, FIXED_FILES_MAX) / 64;
    /* liburing's own call may raise that limit. */
    struct io_uring_rsrc_register places = {.nr = 64 * words, .flags = IORING_RSRC_REGISTER_SPARSE};
    if (io_uring_register((unsigned)ring->ring_fd, IORING_REGISTER_FILES2, &places, sizeof places) <
        0)
        return false;
    memset(table->free, 0xff, words * sizeof *table->free);
    table->free_count = places.nr;
    return true;
}

void fixed_files_add(struct fixed_files *table, struct io_uring *ring, struct ring_file *file)
{
    bool is_connection = file->is_socket && !file->is_listener && !file->keeps_boundaries;
    bool is_worthy = file->is_storage ? file->inline_io : is_connection;
    if (!is_worthy || table->free_count == 0)
        return;
    uint64_t *word = table->free;
    while (!*word)
        word++;
    unsigned place = (unsigned)(64 * (word - table->free) + __builtin_ctzll(*word));
    if (io_uring_register_files_update(ring, place, &file->fd, 1) != 1)
        return;
    *word &= *word - 1;
    table->free_count--;
    file->fixed_place = (uint16_t)(place + 1);
}

void fixed_files_remove(struct fixed_files *table, struct io_uring *ring, struct ring_file *file)
{
    if (!file->fixed_place)
        return;
    unsigned place = file->fixed_place - 1U;
    INVARIANT(io_uring_register_files_update(ring, place, &(int){-1}, 1) == 1);
    table->free[place / 64] |= UINT64_C(1) << place % 64;
    table->free_count++;
    file->fixed_place = 0;
}
