/* Which scenes there are, and their turns. */
#ifndef ORDIO_CLI_STRESS_PLAYBILL_H
#define ORDIO_CLI_STRESS_PLAYBILL_H

#include "feat.h"
#include "settings.h"

#define SCENE_FDS 48 /* the most devices in a scene */

enum scene_kind {
    SCENE_HANG,
    SCENE_BURST,
    SCENE_MESSAGES,
    SCENE_SPLICES,
    SCENE_CONVERSATIONS,
    SCENE_CHAINS,
    SCENE_SERVERS,
    SCENE_LULLS,
    SCENE_KINDS
};

struct scene_tally {
    uint64_t operations;
    uint64_t played[SCENE_KINDS];
    _Atomic uint64_t feats[FEATS]; /* a violation is reported while workers still count */
    int hang_left_out_for;         /* the errno with which the host refused a userfaultfd, or 0 */
};

const char *scene_name(enum scene_kind kind);

/* Plays each scene once, and all but the hang again for equal times until `end_ns`, each on a new
 * engine with these options. Returns false, having logged why, if there was no engine. */
bool playbill_run(const struct stress_settings *settings, ordio_engine_options options,
                  uint64_t seed, uint64_t end_ns, struct scene_tally *tally);

#endif
