/* An exported function, and right after it a hidden one that stripping leaves without a name. */
#ifndef HIDDEN
#define HIDDEN hidden_helper
#endif

long library_steps; /* for a program to count in */

static volatile int calls;
static void HIDDEN(void (*callback)(void));

void library_enter(void (*callback)(void));
void library_enter(void (*callback)(void))
{
    HIDDEN(callback);
    calls++;
}

__attribute__((noinline)) static void HIDDEN(void (*callback)(void))
{
    callback();
    calls++;
}
