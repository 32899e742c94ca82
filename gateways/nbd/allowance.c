#include "allowance.h"

#include "macros.h"

enum {
    ALLOWANCE_OWN = 1 << 20,
    ALLOWANCE_MAX = 64 << 20
};

void share_init(struct share *share, _Atomic int64_t *spare_bytes, bool is_alone)
{
    *share = (struct share){.spare_bytes = spare_bytes, .is_alone = is_alone};
    list_init(&share->waiting);
}

void allowance_init(struct allowance *allowance, struct share *share)
{
    *allowance = (struct allowance){.share = share};
    list_init(&allowance->link);
}

static uint64_t borrowed_part(uint64_t held_bytes)
{
    return MAX(held_bytes, ALLOWANCE_OWN) - ALLOWANCE_OWN;
}

static bool borrow(struct share *share, uint64_t bytes)
{
    uint64_t must_leave = share->is_alone ? 0 : share->borrowed_bytes;
    int64_t spare = *share->spare_bytes;
    do {
        if (share->borrowed_bytes > 0 && (int64_t)(bytes + must_leave) > spare)
            return false;
    } while (!atomic_compare_exchange_weak(share->spare_bytes, &spare, spare - (int64_t)bytes));
    share->borrowed_bytes += bytes;
    return true;
}

bool allowance_take(struct allowance *allowance, uint64_t bytes)
{
    struct share *share = allowance->share;
    uint64_t held = allowance->held_bytes;
    uint64_t needed = borrowed_part(held + bytes) - borrowed_part(held);
    if (held + bytes > ALLOWANCE_MAX)
        return false;
    if (needed && !list_is_linked(&allowance->link))
        list_append(&share->waiting, &allowance->link);
    if (needed && (share->waiting.next != &allowance->link || !borrow(share, needed)))
        return false;
    list_remove(&allowance->link);
    allowance->held_bytes += bytes;
    return true;
}

void allowance_return(struct allowance *allowance, uint64_t bytes)
{
    uint64_t held = allowance->held_bytes;
    uint64_t freed = borrowed_part(held) - borrowed_part(held - bytes);
    allowance->held_bytes -= bytes;
    if (freed) {
        allowance->share->borrowed_bytes -= freed;
        *allowance->share->spare_bytes += (int64_t)freed;
    }
}

void allowance_end(struct allowance *allowance)
{
    list_remove(&allowance->link);
    allowance_return(allowance, allowance->held_bytes);
}
