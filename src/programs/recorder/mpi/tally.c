#include "programs/recorder/tally.h"

#include "programs/recorder/mpi/recorder.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

/* Slot -1 is for the other peers. */
static const struct record_peer *peer_at(int64_t slot)
{
    return slot < 0 ? &ranktree_record.header.other_peers : &ranktree_record.peers[slot];
}

static void write_file(const char *folder)
{
    const struct record_header *record = &ranktree_record.header;
    struct tally_header header = {.version = RECORD_VERSION,
                                  .rank = (uint32_t)mpi.world_rank,
                                  .world_size = record->world_size,
                                  .pid = (uint32_t)getpid()};
    gethostname(header.host, sizeof header.host - 1);
    for (int64_t slot = -1; slot < record->peer_limit; slot++)
        header.peer_count += peer_at(slot)->messages > 0;
    /* Going over the limit on file sizes would raise a fatal signal. */
    struct rlimit limit;
    char path[PATH_MAX];
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur < sizeof ranktree_record ||
        snprintf(path, sizeof path, "%s/%u", folder, header.rank) >= (int)sizeof path)
        return;
    FILE *file = fopen(path, "we");
    if (!file)
        return;
    fwrite(&header, sizeof header, 1, file);
    for (int64_t slot = -1; slot < record->peer_limit; slot++)
        if (peer_at(slot)->messages)
            fwrite(peer_at(slot), sizeof(struct record_peer), 1, file);
    fclose(file);
}

void tally_write(void)
{
    const int saved = errno;
    const char *folder = getenv(TALLY_VARIABLE);
    if (folder && *folder)
        write_file(folder);
    errno = saved;
}
