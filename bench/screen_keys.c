/* Presses every key on a simulated job of 1,048,576 ranks and about 100,000 nodes. Prints, for
 * each, the CPU time of the key loop until its last frame, and that of the worker. */
#include "base/hash.h"
#include "tui/app.h"

#include <string.h>
#include <time.h>

enum { RANKS = 1 << 20, RANKS_PER_HOST = 128, PATHS = 20000, TAIL = 4, FAN = 12, FUNCTIONS = 5000 };

/* One group for each view and panel. Each character is a key. */
static const char *const scripts[] = {
    "jjkG\006\002gLH",
    "ffFmmMssSddD]]][",
    "0ClljjhcEzuZuUu\n\nJJ",
    "/work_12\nnnN\033",
    "&work_7\n0",
    "#0-500000\nu@node[0001-0100]\nu",
    "ppptTt0",
    "xchsqXwork_\n\nn0",
    "fvqiq?G/fold\nqojq",
    "<>++",
    "2jG/work_9\nn\n",
    "3jG..........,I/node0007\n\033\n",
    "4jG\n",
    "5jhl||cq\n",
    "6jG\n",
    "7lj",
    "8jlcG/node0007\n\n",
    "\t\t1w\033O\033rRW!AP",
};

static stack_id push(struct session *session, stack_id caller, uint32_t number, uint32_t flags)
{
    const struct frame frame = {
        .offset = 0x1000 + number,
        .function = flags ? session_add_string(session, "MPI_Barrier")
                          : session_add_stringf(session, "solver::work_%u", number),
        .file = flags ? 0 : session_add_stringf(session, "/src/part%u.cpp", number % 100),
        .line = flags ? 0 : number + 1,
        .flags = flags,
    };
    return session_add_stack(session, caller, session_add_frame(session, &frame));
}

static stack_id make_path(struct session *session, uint32_t path)
{
    stack_id stack = push(session, 0, 0, 0);
    for (uint32_t level = 0, rest = path; level < 4; level++, rest /= FAN)
        stack = push(session, stack, 1 + level * FAN + rest % FAN, 0);
    for (uint32_t level = 1; level < TAIL; level++)
        stack = push(session, stack, 100 + (uint32_t)(hash_mix(path, level) % FUNCTIONS), 0);
    return push(session, stack, 99, path ? FRAME_MPI | FRAME_MPI_CALL : 0);
}

/* Classes are interleaved, so that rank sets are as long as they can be. */
static struct session *make_session(void)
{
    static stack_id paths[PATHS];
    struct session *session = session_create();
    session->origin = ORIGIN_SAVED;
    for (uint32_t path = 0; path < PATHS; path++)
        paths[path] = make_path(session, path);
    for (uint32_t rank = 0; rank < RANKS; rank++) {
        string_id host = rank % RANKS_PER_HOST
                             ? array_last(&session->ranks)->host
                             : session_add_stringf(session, "node%04u", rank / RANKS_PER_HOST);
        array_push(
            &session->ranks,
            (struct rank_row){.rank = rank, .host = host, .pid = 1000 + rank % RANKS_PER_HOST});
    }
    for (int taken = 0; taken < 2; taken++) {
        struct sample *sample = session_add_sample(session);
        for (uint32_t rank = 0; rank < RANKS; rank++) {
            array_push(&sample->processes, (struct process_row){.rank = rank, .state = 'R'});
            array_push(&sample->threads, (struct thread_row){.rank = rank,
                                                             .stack = paths[rank % PATHS],
                                                             .flags = THREAD_MAIN});
        }
    }
    return session;
}

static double cpu_ms(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static void press(struct app *app, const char *script, const char *key)
{
    double loop = cpu_ms(CLOCK_THREAD_CPUTIME_ID);
    double all = cpu_ms(CLOCK_PROCESS_CPUTIME_ID);
    app_key(app, (struct key){.code = *key});
    do
        screen_draw(app->ui);
    while (ui_settle(app->ui));
    loop = cpu_ms(CLOCK_THREAD_CPUTIME_ID) - loop;
    printf("key %c %d %d %.3f %.3f\n", *script > ' ' ? *script : '_', (int)(key - script), *key,
           loop, cpu_ms(CLOCK_PROCESS_CPUTIME_ID) - all - loop);
}

int main(void)
{
    struct models models = {0};
    struct source_folders search = {0};
    struct tui_setup setup = {
        .models = &models, .jobs = &(struct job_list){0}, .save.source_path = &search};
    struct app app;
    struct error err = {.message = "cannot open /dev/null"};
    FILE *sink = fopen("/dev/null", "r+");
    models_add(&models, "MPI", "^p?mpi_", false, &err)->rule = RULE_CUT;
    if (!sink || !terminal_open_detached(sink, 80, 24, &err) ||
        !app_init(&app, &setup, make_session(), &err)) {
        fprintf(stderr, "%s\n", err.message);
        return 1;
    }
    ui_settle(app.ui);
    /* A made-up suspect, since the job was never observed. */
    rankset_add((struct rankset *)&ui_content(app.ui)->diagnosis.suspects, RANKS - 1);
    printf("nodes %zu\n", ui_content(app.ui)->tree->nodes.count);
    for (size_t i = 0; i < COUNT_OF(scripts); i++)
        for (const char *key = scripts[i]; *key; key++)
            press(&app, scripts[i], key);
    session_destroy(app_destroy(&app));
    terminal_close();
    models_free(&models);
    return fclose(sink);
}
