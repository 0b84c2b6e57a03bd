/* The part of steps.c that is in another file, or in a shared library. */
struct hidden {
    char name[8];
    int step;
};

int library_step;
static volatile int private_step;
static _Thread_local volatile int library_thread_step;

struct hidden *hidden_create(int step);

struct hidden *hidden_create(int step)
{
    static struct hidden hidden = {"heat", 0};
    hidden.step = step + 500;
    library_step = step + 599;
    private_step = step + 700;
    library_thread_step = step + 800;
    return &hidden;
}
