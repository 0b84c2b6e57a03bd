#include "watchdog/tallies.h"

#include "base/clock.h"
#include "base/file.h"
#include "collectors/recorder/recorder.h"
#include "programs/recorder/tally.h"
#include "session/absorb.h"

#include <dirent.h>
#include <libgen.h>
#include <string.h>
#include <unistd.h>

char *tallies_make_folder(const char *save_path)
{
    AUTO_FREE char *copy = xstrdup(save_path);
    AUTO_FREE char *parent = realpath(dirname(copy), NULL);
    char *folder = parent ? xasprintf("%s/.ranktree-tallies-XXXXXX", parent) : NULL;
    if (folder && mkdtemp(folder))
        return folder;
    free(folder);
    return NULL;
}

void tallies_remove_folder(const char *folder)
{
    DIR *listing = folder ? opendir(folder) : NULL;
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));)
        unlinkat(dirfd(listing), entry->d_name, 0);
    closedir(listing);
    rmdir(folder);
}

static void add_finalizing_rank(struct session *session, const struct tally_header *header)
{
    struct sample *sample = session_last_sample(session);
    const string_id call = session_add_string(session, "MPI_Finalize");
    const frame_id frame = session_add_frame(
        session, &(struct frame){.function = call, .flags = FRAME_MPI | FRAME_MPI_CALL});
    AUTO_FREE char *host = xstrndup(header->host, sizeof header->host);
    array_push(&session->ranks, (struct rank_row){.rank = header->rank,
                                                  .host = session_add_string(session, host),
                                                  .pid = header->pid});
    array_push(&sample->processes, (struct process_row){.rank = header->rank});
    array_push(&sample->threads, (struct thread_row){.rank = header->rank,
                                                     .tid = header->pid,
                                                     .stack = session_add_stack(session, 0, frame),
                                                     .flags = THREAD_MAIN | THREAD_IN_MPI});
    array_push(&sample->history,
               (struct history_row){.rank = header->rank, .tid = header->pid, .name = call});
}

static bool read_tally(struct session *session, const char *folder, uint32_t rank)
{
    AUTO_FREE char *path = xasprintf("%s/%u", folder, rank);
    AUTO_BUFFER bytes = {0};
    struct tally_header header;
    struct record_peer peer;
    if (!file_read(path, sizeof(struct record), &bytes, NULL) || bytes.length < sizeof header)
        return false;
    memcpy(&header, bytes.data, sizeof header);
    if (header.version != RECORD_VERSION || header.rank != rank ||
        header.world_size - 1 >= SESSION_MAX_RANKS ||
        (rank && header.world_size != session->job.size) ||
        bytes.length != sizeof header + header.peer_count * sizeof peer)
        return false;
    session->job.size = header.world_size;
    add_finalizing_rank(session, &header);
    for (size_t at = sizeof header; at < bytes.length; at += sizeof peer) {
        memcpy(&peer, bytes.data + at, sizeof peer);
        recorder_add_traffic(session_last_sample(session), rank, &peer);
    }
    return true;
}

/* A script may have run another job since the one that was sampled. */
static bool is_same_job(const struct session *session, const struct session *final)
{
    if (session_job_size(session) != final->job.size)
        return false;
    array_each (row, &session->ranks)
        if (row->pid && row->pid == session_rank(final, row->rank)->pid)
            return true;
    return false;
}

void tallies_add(struct session *session, const char *folder)
{
    AUTO_SESSION *final = session_create();
    struct sample *counts = session_add_sample(final);
    counts->time_ms = clock_wall_ms();
    counts->contents = SAMPLE_RECORDER;
    for (uint32_t rank = 0; rank == 0 || rank < final->job.size; rank++)
        if (!read_tally(final, folder, rank))
            return;
    struct sample *last = session_last_sample(session);
    if (!last) {
        session_absorb(session, final);
        return;
    }
    if (!is_same_job(session, final))
        return;
    last->traffic.count = last->history.count = last->collectives.count = 0;
    last->contents |= SAMPLE_RECORDER;
    const string_id call = session_add_string(session, "MPI_Finalize");
    array_each (row, &counts->traffic)
        array_push(&last->traffic, *row);
    array_each (row, &counts->history)
        array_push(&last->history,
                   (struct history_row){.rank = row->rank, .tid = row->tid, .name = call});
}
