#include "counting_allocator.h"

#include "macros.h"

#include <stdlib.h>
#include <string.h>

static void *count_allocation(void *context, size_t size, size_t alignment)
{
    struct allocation_counts *counts = context;
    void *memory = NULL;
    if (++counts->calls == counts->failing_call ||
        posix_memalign(&memory, MAX(alignment, sizeof(void *)), size) != 0)
        return NULL;
    counts->live_bytes += size;
    return memory;
}

static void count_release(void *context, void *memory, size_t size)
{
    struct allocation_counts *counts = context;
    counts->live_bytes -= size;
    explicit_bzero(memory, size); /* so that a pointer which is read from it leads nowhere */
    free(memory);
}

ordio_allocator counting_allocator(struct allocation_counts *counts)
{
    return (ordio_allocator){count_allocation, count_release, counts};
}
