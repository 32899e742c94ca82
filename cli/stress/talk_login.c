/* A talk's login. It is of any length, may be slow, and may fail at any step. The peer's replies
 * tell it which wire it is on, so it can mark that one when it has ended. */
#include "dice.h"
#include "talk.h"
#include "violation.h"

#include <errno.h>

enum {
    STEPS_MAX = 5
};

/* Whether the last step brought what it had to. */
static bool take_result(struct talk *talk, int32_t result)
{
    if (talk->login.kind != ORDIO_RECEIVE && talk->login.kind != ORDIO_EXCHANGE)
        return true;
    struct note note;
    if (result < 0 || note_read_head(talk->login.buffer, (size_t)result, &note) <= 0 ||
        note.cover.wire == 0 || note.cover.wire > talk->peer.wire_count ||
        (talk->login.wire && talk->login.wire != note.cover.wire))
        return false;
    talk->login.wire = note.cover.wire;
    struct wire *wire = &talk->wires[note.cover.wire];
    if (talk->login.kind == ORDIO_EXCHANGE)
        return note_holds(talk->login.buffer, (size_t)result, letter_reply(talk->login.letter));
    wire->has_greeted = true;
    return note.letter.sender == NOTE_ALARM && note.letter.number == wire->first_alarm;
}

/* The long one is never to be waited out: the end of its connection comes first. */
static uint64_t draw_reply_timeout_ns(const struct talk *talk, uint64_t *dice)
{
    if (!talk->peer.is_healed && one_in(dice, 2))
        return 2 * ORDIO_MILLISECOND;
    return one_in(dice, 2) ? 2 * PATIENCE_NS : 0;
}

static ordio_op draw_step(struct talk *talk, uint32_t step, uint64_t *dice)
{
    if (step == 0 && talk->greets)
        return (ordio_op){.kind = ORDIO_RECEIVE, .buffer = talk->login.buffer, .length = NOTE_MAX};
    if (step < STEPS_MAX && one_in(dice, 4))
        return (ordio_op){.kind = ORDIO_TIMER,
                          .start_ns = ordio_now_ns() + roll_time_ns(dice, 12000)};

    struct letter *letter = &talk->login.letter;
    *letter = (struct letter){
        .number = talk->login.count++, .sender = NOTE_LOGIN, .length = note_draw_length(dice)};
    ordio_op op = {.kind = ORDIO_WRITE, .data = talk->login.request};
    if (step >= STEPS_MAX || !one_in(dice, 4)) {
        letter->reply_length = note_draw_length(dice);
        op.kind = ORDIO_EXCHANGE;
        op.reply = talk->login.buffer;
        op.reply_capacity = NOTE_MAX;
        op.reply_timeout_ns = draw_reply_timeout_ns(talk, dice);
        op.flags = op.reply_timeout_ns && one_in(dice, 4) ? ORDIO_RUN_TO_END : 0;
    }
    op.length = note_write(talk->login.request, (struct note){.letter = *letter});
    return op;
}

static int take_step(struct talk *talk, ordio_login *login)
{
    struct scene *scene = talk->crew->scene;
    if (login->step == 0) {
        scene->feats[FEAT_LOGINS_FAILED] += talk->login.step > 0;
        talk->login.wire = 0;
    } else if (login->step != talk->login.step || !take_result(talk, login->result)) {
        talk_blame(talk, NULL, "login", "step %u of a login (%s) gave %d and not what was due",
                   login->step, ordio_kind_name(talk->login.kind), login->result);
        return -EPROTO;
    }
    talk->login.step = login->step + 1;
    if (!talk->peer.is_healed && one_in(&scene->dice, 12))
        return -EACCES;
    if (scene->settings->mischief == STRESS_MISCHIEF_BARGE)
        return 0;

    if (talk->login.wire && (login->step >= STEPS_MAX || one_in(&scene->dice, 2))) {
        talk->wires[talk->login.wire].is_admitted = true;
        talk->login.step = 0;
        scene->feats[FEAT_LOGINS]++;
    } else {
        login->op = draw_step(talk, login->step, &scene->dice);
        talk->login.kind = login->op.kind;
    }
    return 0;
}

int talk_log_in(void *talk, ordio_login *login)
{
    pthread_mutex_t *lock = &((struct talk *)talk)->crew->lock;
    pthread_mutex_lock(lock);
    int result = take_step(talk, login);
    pthread_mutex_unlock(lock);
    return result;
}
