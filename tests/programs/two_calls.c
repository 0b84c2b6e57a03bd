/* Sleeps in one of two calls that main makes, by whether it has an argument. */
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    (void)argv;
    puts("ready");
    fflush(stdout);
    if (argc > 1)
        sleep(1000);
    else
        pause();
    return 0;
}
