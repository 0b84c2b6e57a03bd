#include "diagnose/chain.h"

/* A set of groups is one word. A report has fewer rows than that. */
enum { GROUP_LIMIT = 64 };

struct chainer {
    const struct finding *findings;
    size_t count;
    uint64_t awaited[GROUP_LIMIT]; /* by each group */
    uint64_t below[GROUP_LIMIT];   /* the groups that are listed under it */
    uint64_t placed;
};

static uint64_t bit(size_t group)
{
    return UINT64_C(1) << group;
}

static void find_awaited(struct chainer *chainer, const struct diagnosis *diagnosis)
{
    AUTO_FREE uint64_t *group_of = xcalloc(diagnosis->rank_count, sizeof *group_of);
    for (size_t group = 0; group < chainer->count; group++)
        rankset_each (rank, &chainer->findings[group].ranks)
            if (rank < diagnosis->rank_count)
                group_of[rank] = bit(group);
    /* The ranks in one collective share a set, which may be as large as they are many. */
    AUTO_FREE uint64_t *groups_in = xcalloc(diagnosis->awaited_sets.count, sizeof *groups_in);
    for (size_t set = 0; set < diagnosis->awaited_sets.count; set++)
        rankset_each (rank, &diagnosis->awaited_sets.items[set])
            groups_in[set] |= rank < diagnosis->rank_count ? group_of[rank] : 0;
    for (size_t group = 0; group < chainer->count; group++) {
        rankset_each (rank, &chainer->findings[group].ranks) {
            const struct rankset *set = diagnosis_waits_for(diagnosis, rank);
            chainer->awaited[group] |= set ? groups_in[set - diagnosis->awaited_sets.items] : 0;
        }
    }
}

/* Breadth first, so that a group hangs from the nearest that it waits for. */
static void place_from(struct chainer *chainer, size_t root)
{
    size_t queue[GROUP_LIMIT] = {root};
    chainer->placed |= bit(root);
    for (size_t next = 0, end = 1; next < end; next++) {
        for (size_t group = 0; group < chainer->count; group++) {
            if ((chainer->placed & bit(group)) || !(chainer->awaited[group] & bit(queue[next])))
                continue;
            chainer->placed |= bit(group);
            chainer->below[queue[next]] |= bit(group);
            queue[end++] = group;
        }
    }
}

static void add_links(wait_chain *chain, const struct chainer *chainer, size_t root, size_t group,
                      struct chain_link link)
{
    link.finding = &chainer->findings[group];
    link.waits_within = chainer->awaited[group] & bit(group);
    array_push(chain, link);
    uint64_t left = chainer->below[group];
    const bool both_suspect =
        link.finding->kind == FINDING_SUSPECT && chainer->findings[root].kind == FINDING_SUSPECT;
    if (group != root && both_suspect && (chainer->awaited[root] & bit(group)))
        array_push(chain, (struct chain_link){&chainer->findings[root], link.depth + 1, !left,
                                              false, true});
    for (size_t other = 0; left; other++) {
        if (!(left & bit(other)))
            continue;
        left &= ~bit(other);
        add_links(chain, chainer, root, other,
                  (struct chain_link){.depth = link.depth + 1, .is_last = !left});
    }
}

wait_chain wait_chain_make(const struct diagnosis *diagnosis)
{
    struct chainer chainer = {.findings = diagnosis->findings.items};
    wait_chain chain = {0};
    while (chainer.count < diagnosis->findings.count && chainer.count < GROUP_LIMIT &&
           chainer.findings[chainer.count].kind <= FINDING_STATE)
        chainer.count++;
    find_awaited(&chainer, diagnosis);
    /* Suspects come first, and those that wait for nobody come before those that wait. */
    for (size_t root = 0; root < chainer.count; root++) {
        if (chainer.placed & bit(root))
            continue;
        place_from(&chainer, root);
        if (chainer.below[root] || (chainer.awaited[root] & bit(root)))
            add_links(&chain, &chainer, root, root, (struct chain_link){.is_last = true});
        else
            chainer.placed &= ~bit(root);
    }
    return chain;
}
