#include "base/clock.h"
#include "base/file.h"
#include "collectors/recorder/record.h"
#include "collectors/recorder/recorder.h"
#include "watchdog/run.h"

#include <dirent.h>
#include <libgen.h>
#include <string.h>
#include <unistd.h>

char *final_counts_make_folder(const char *save_path)
{
    AUTO_FREE char *copy = xstrdup(save_path);
    AUTO_FREE char *parent = realpath(dirname(copy), NULL);
    char *folder = parent ? xasprintf("%s/.ranktree-counts-XXXXXX", parent) : NULL;
    if (folder && mkdtemp(folder))
        return folder;
    free(folder);
    return NULL;
}

void final_counts_remove_folder(const char *folder)
{
    DIR *listing = folder ? opendir(folder) : NULL;
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));)
        unlinkat(dirfd(listing), entry->d_name, 0);
    closedir(listing);
    rmdir(folder);
}

struct rank_counts {
    struct final_counts_header header;
    struct record_peer *peers;
};

typedef ARRAY(struct rank_counts) job_counts;

static bool read_next_rank(job_counts *job, const char *folder)
{
    const size_t rank = job->count;
    AUTO_FREE char *path = xasprintf("%s/%zu", folder, rank);
    struct rank_counts *counts = array_push(job, (struct rank_counts){0});
    struct final_counts_header *header = &counts->header;
    AUTO_BUFFER bytes = {0};
    if (!file_read(path, sizeof(struct record), &bytes, NULL) || bytes.length < sizeof *header)
        return false;
    memcpy(header, bytes.data, sizeof *header);
    counts->peers = xmemdup(bytes.data + sizeof *header, bytes.length - sizeof *header);
    return header->version == RECORD_VERSION && header->rank == rank &&
           header->world_size - 1 < SESSION_MAX_RANKS &&
           header->world_size == job->items[0].header.world_size &&
           bytes.length == sizeof *header + header->peer_count * sizeof *counts->peers;
}

/* A script may have run another job since the one that was sampled. */
static bool is_same_job(const struct session *session, const job_counts *job)
{
    if (session_job_size(session) != job->count)
        return false;
    array_each (row, &session->ranks)
        if (row->pid && row->rank < job->count && row->pid == job->items[row->rank].header.pid)
            return true;
    return false;
}

/* The one frame that is known of each rank is the call in which it wrote its counts. */
static void add_only_sample(struct session *session, const job_counts *job, string_id call)
{
    const struct frame frame = {.function = call, .flags = FRAME_MPI | FRAME_MPI_CALL};
    const stack_id stack = session_add_stack(session, 0, session_add_frame(session, &frame));
    struct sample *sample = session_add_sample(session);
    sample->time_ms = clock_wall_ms();
    session->job.size = (uint32_t)job->count;
    array_each (counts, job) {
        const struct final_counts_header *header = &counts->header;
        AUTO_FREE char *host = xstrndup(header->host, sizeof header->host);
        array_push(&session->ranks, (struct rank_row){.rank = header->rank,
                                                      .host = session_add_string(session, host),
                                                      .pid = header->pid});
        array_push(&sample->processes, (struct process_row){.rank = header->rank});
        array_push(&sample->threads, (struct thread_row){.rank = header->rank,
                                                         .tid = header->pid,
                                                         .stack = stack,
                                                         .flags = THREAD_MAIN | THREAD_IN_MPI});
    }
}

static void replace_recording(struct session *session, const job_counts *job)
{
    const string_id call = session_add_string(session, "MPI_Finalize");
    if (session->samples.count == 0)
        add_only_sample(session, job, call);
    struct sample *last = session_last_sample(session);
    last->traffic.count = last->history.count = last->collectives.count = 0;
    last->contents |= SAMPLE_RECORDER;
    array_each (counts, job) {
        const struct final_counts_header *header = &counts->header;
        for (uint32_t i = 0; i < header->peer_count; i++)
            recorder_add_traffic(last, header->rank, &counts->peers[i]);
        array_push(&last->history,
                   (struct history_row){.rank = header->rank, .tid = header->pid, .name = call});
    }
}

void final_counts_add(struct session *session, const char *folder)
{
    AUTO_ARRAY job_counts job = {0};
    bool is_whole = read_next_rank(&job, folder);
    while (is_whole && job.count < job.items[0].header.world_size)
        is_whole = read_next_rank(&job, folder);
    if (is_whole && (session->samples.count == 0 || is_same_job(session, &job)))
        replace_recording(session, &job);
    array_each (counts, &job)
        free(counts->peers);
}
