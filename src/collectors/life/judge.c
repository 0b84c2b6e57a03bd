/* What a series of sightings of one thread shows. */
#include "collectors/life/life.h"

enum {
    ENOUGH_REPEATS = 3,
    ENOUGH_SIGHTINGS = ENOUGH_REPEATS + 1,
    /* A loop of 40 instructions would have repeated itself by now; a longer one passes for work. */
    PLENTY_OF_SIGHTINGS = 24,
};

struct tally {
    uint32_t changes; /* ACTIVITY_STACK, ACTIVITY_REGISTERS */
    size_t counted;
    size_t repeats;    /* sightings that count, of a place and a state seen before */
    size_t long_stays; /* runs of two or more sightings on one path */
    bool several_paths;
    bool came_back; /* to a path that it had left */
    bool last_path_is_new;
};

static void tally_one(struct tally *tally, const struct sighting *sightings, size_t index)
{
    const struct sighting *now = &sightings[index];
    bool repeats = false;
    bool known_path = false;
    for (const struct sighting *earlier = sightings; earlier < now; earlier++) {
        known_path |= earlier->path == now->path;
        if (earlier->place != now->place)
            continue;
        repeats = true;
        tally->changes |= (earlier->stack != now->stack ? ACTIVITY_STACK : 0) |
                          (earlier->registers != now->registers ? ACTIVITY_REGISTERS : 0);
    }
    bool stays = index > 0 && now[-1].path == now->path;
    tally->counted += now->counts;
    tally->repeats += now->counts && repeats;
    tally->long_stays += stays && (index == 1 || now[-2].path != now->path);
    tally->several_paths |= index > 0 && !stays;
    tally->came_back |= known_path && !stays;
    tally->last_path_is_new = !known_path;
}

static struct tally tally_all(const struct sighting *sightings, size_t count)
{
    struct tally tally = {0};
    for (size_t i = 0; i < count; i++)
        tally_one(&tally, sightings, i);
    return tally;
}

static bool is_still(const struct tally *tally)
{
    bool moved_on = tally->long_stays > 1 && !tally->came_back;
    return tally->repeats >= ENOUGH_REPEATS && !tally->last_path_is_new && !moved_on;
}

enum life sightings_judge(const struct sighting *sightings, size_t count, uint32_t *flags)
{
    struct tally tally = tally_all(sightings, count);
    *flags |= tally.changes | (tally.several_paths ? ACTIVITY_SEVERAL_PATHS : 0);
    if (tally.changes)
        return LIFE_ALIVE;
    if (is_still(&tally))
        return LIFE_STILL;
    if (tally.counted < ENOUGH_SIGHTINGS)
        return LIFE_UNKNOWN;
    *flags |= ACTIVITY_MOVES_ON;
    return LIFE_ALIVE;
}

bool sightings_are_unsettled(const struct sighting *sightings, size_t count)
{
    struct tally tally = tally_all(sightings, count);
    if (count == 0 || tally.changes || is_still(&tally))
        return false;
    if (tally.counted < ENOUGH_SIGHTINGS)
        return true;
    const struct sighting *last = &sightings[count - 1];
    bool just_left = tally.repeats >= ENOUGH_REPEATS && tally.last_path_is_new;
    return tally.counted < PLENTY_OF_SIGHTINGS &&
           (just_left || (last->is_running && !last->in_runtime));
}

bool sightings_end_in_repeat(const struct sighting *sightings, size_t count)
{
    const struct sighting *last = &sightings[count - 1];
    bool repeats = false;
    for (const struct sighting *earlier = sightings; earlier < last; earlier++)
        repeats |= earlier->place == last->place;
    return repeats && !tally_all(sightings, count).changes;
}

/* The commonest state, so that a glimpse of the short part of a polling loop makes no difference.
 */
uint64_t sightings_fingerprint(const struct sighting *sightings, size_t count)
{
    uint64_t best = 0;
    size_t best_votes = 0;
    for (size_t i = 0; i < count; i++) {
        size_t votes = 0;
        for (size_t j = 0; j < count; j++)
            votes += sightings[j].print == sightings[i].print;
        if (votes >= best_votes) {
            best = sightings[i].print;
            best_votes = votes;
        }
    }
    return best;
}
