#include "tui/term/terminal.h"

#include "tui/term/canvas.h"

#include <curses.h>
#include <errno.h>
#include <langinfo.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

enum { ESCAPE_DELAY_MS = 25, RESTORE_BYTES = 160 };

static SCREEN *screen;
static FILE *keyboard;

/* Handlers only take note; the key loop acts on them. */
static const int noted[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGCONT, SIGWINCH};
static const int fatal[] = {SIGSEGV, SIGBUS,  SIGFPE,  SIGILL, SIGABRT,
                            SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU};

static atomic_bool arrived[NSIG];
static struct sigaction previous[NSIG];
static int wake_fd = -1; /* readable when a signal has come */
static int restore_fd = -1;
static struct termios restore_modes;
/* Makes the terminal usable again after a crash, when ncurses cannot be called. */
static char restore_sequence[RESTORE_BYTES];

static void note_signal(int signal)
{
    int saved = errno;
    uint64_t one = 1;
    arrived[signal] = true;
    ssize_t ignored = write(wake_fd, &one, sizeof one);
    (void)ignored;
    errno = saved;
}

static void restore_and_die(int signal)
{
    ssize_t ignored = write(restore_fd, restore_sequence, strlen(restore_sequence));
    (void)ignored;
    tcsetattr(restore_fd, TCSANOW, &restore_modes);
    sigaction(signal, &previous[signal], NULL);
    raise(signal);
}

static void install(const int *signals, size_t count, void (*handler)(int))
{
    struct sigaction action = {.sa_handler = handler};
    for (size_t i = 0; i < count; i++) {
        /* A resize must not interrupt a write of the screen; the rest must end a wait. */
        action.sa_flags = signals[i] == SIGWINCH || signals[i] == SIGCONT ? SA_RESTART : 0;
        sigaction(signals[i], &action, &previous[signals[i]]);
    }
}

static void uninstall(const int *signals, size_t count)
{
    for (size_t i = 0; i < count; i++)
        sigaction(signals[i], &previous[signals[i]], NULL);
}

/* Also remembers the modes of `terminal_fd` for a crash. */
static bool signals_catch(int terminal_fd, struct error *err)
{
    wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (wake_fd < 0)
        return error_set(err, ERROR_FAILED, "cannot open a descriptor: %s; raise `ulimit -n`",
                         strerror(errno));
    restore_fd = terminal_fd;
    tcgetattr(terminal_fd, &restore_modes);
    install(noted, sizeof noted / sizeof *noted, note_signal);
    install(fatal, sizeof fatal / sizeof *fatal, restore_and_die);
    return true;
}

static void signals_release(void)
{
    if (wake_fd < 0)
        return;
    uninstall(noted, sizeof noted / sizeof *noted);
    uninstall(fatal, sizeof fatal / sizeof *fatal);
    close(wake_fd);
    wake_fd = -1;
}

/* Says whether the signal has come, and forgets it. */
static bool signals_take(int signal)
{
    eventfd_t count = 0;
    bool came = atomic_exchange(&arrived[signal], false);
    eventfd_read(wake_fd, &count);
    /* The descriptor stays readable for as long as any signal is still to be taken. */
    for (size_t i = 0; i < sizeof noted / sizeof *noted; i++)
        if (arrived[noted[i]])
            eventfd_write(wake_fd, 1);
    return came;
}

/* Returns when the process is continued. */
static void signals_stop_self(void)
{
    struct sigaction stop = {.sa_handler = SIG_DFL};
    struct sigaction ours;
    sigaction(SIGTSTP, &stop, &ours);
    raise(SIGTSTP);
    sigaction(SIGTSTP, &ours, NULL);
}

/* ssh often carries a $TERM whose entry disagrees with what the terminal really sends. */
static void define_common_keys(void)
{
    static const struct {
        const char *sequence;
        int key;
    } common[] = {
        {"\033[A", KEY_UP},   {"\033[B", KEY_DOWN}, {"\033[C", KEY_RIGHT},  {"\033[D", KEY_LEFT},
        {"\033OA", KEY_UP},   {"\033OB", KEY_DOWN}, {"\033OC", KEY_RIGHT},  {"\033OD", KEY_LEFT},
        {"\033[H", KEY_HOME}, {"\033OH", KEY_HOME}, {"\033[1~", KEY_HOME},  {"\033[F", KEY_END},
        {"\033OF", KEY_END},  {"\033[4~", KEY_END}, {"\033[5~", KEY_PPAGE}, {"\033[6~", KEY_NPAGE},
        {"\033[3~", KEY_DC},  {"\033[Z", KEY_BTAB},
    };
    for (size_t i = 0; i < sizeof common / sizeof *common; i++)
        if (key_defined(common[i].sequence) == 0)
            define_key(common[i].sequence, common[i].key);
}

static const char *capability(const char *name)
{
    const char *value = tigetstr(name);
    return value && (intptr_t)value != -1 ? value : NULL;
}

/* Compute centres lack the entries of newer terminals, and all of those understand xterm's. */
static SCREEN *start_screen(void)
{
    const char *const types[] = {NULL, "xterm", "vt100"};
    for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
        SCREEN *started = newterm(types[i], stdout, keyboard);
        if (started)
            return started;
    }
    return NULL;
}

static bool terminal_takes_unicode(void)
{
    return strcmp(nl_langinfo(CODESET), "UTF-8") == 0 && strncmp(termname(), "vt", 2) != 0;
}

static void arm_crash_restore(bool mouse)
{
    const char *leave = capability("rmcup");
    const char *keypad_off = capability("rmkx");
    snprintf(restore_sequence, sizeof restore_sequence, "\033[0m\033[?25h%s%s%s\r\n",
             mouse ? "\033[?1000l\033[?1006l" : "", keypad_off ? keypad_off : "",
             leave ? leave : "");
}

bool terminal_open(const struct terminal_options *options, struct error *err)
{
    static bool registered;
    setlocale(LC_CTYPE, "");
    keyboard = isatty(STDIN_FILENO) ? stdin : fopen("/dev/tty", "re");
    if (!keyboard)
        return error_set(err, ERROR_FAILED, "no keyboard: %s; use `ranktree report` instead",
                         strerror(errno));
    /* Handlers go first, so that ncurses installs none of its own. */
    if (!signals_catch(STDOUT_FILENO, err))
        return false;
    screen = start_screen();
    if (!screen || !capability("cup")) {
        const char *type = getenv("TERM");
        terminal_close();
        return error_set(err, ERROR_FAILED,
                         "the terminal type '%s' cannot show a full screen; set TERM=xterm, or "
                         "use `ranktree report`",
                         type ? type : "");
    }
    if (!registered)
        registered = atexit(terminal_close) == 0;
    cbreak();
    noecho();
    nonl();
    curs_set(0);
    typeahead(-1);
    keypad(stdscr, TRUE);
    nodelay(stdscr, TRUE);
    set_escdelay(ESCAPE_DELAY_MS);
    define_common_keys();
    if (options->mouse) {
        mousemask(BUTTON1_PRESSED | BUTTON4_PRESSED | BUTTON5_PRESSED, NULL);
        mouseinterval(0);
    }
    arm_crash_restore(options->mouse);
    canvas_setup(options->color, !options->ascii && terminal_takes_unicode());
    return true;
}

bool terminal_open_detached(FILE *sink, int columns, int lines, struct error *err)
{
    screen = newterm("xterm", sink, sink);
    if (!screen)
        return error_set(err, ERROR_FAILED, "no terminfo entry for xterm; install ncurses-base");
    resizeterm(lines, columns);
    canvas_setup(true, false);
    return true;
}

void terminal_close(void)
{
    if (screen) {
        endwin();
        delscreen(screen);
        screen = NULL;
    }
    if (keyboard && keyboard != stdin)
        fclose(keyboard);
    keyboard = NULL;
    signals_release();
}

int terminal_key_fd(void)
{
    return keyboard ? fileno(keyboard) : -1;
}

int terminal_signal_fd(void)
{
    return wake_fd;
}

static int mouse_code(struct key *key)
{
    MEVENT event;
    if (getmouse(&event) != OK)
        return 0;
    key->x = event.x;
    key->y = event.y;
    if (event.bstate & BUTTON4_PRESSED)
        return KEY_CODE_WHEEL_UP;
    if (event.bstate & BUTTON5_PRESSED)
        return KEY_CODE_WHEEL_DOWN;
    return event.bstate & BUTTON1_PRESSED ? KEY_CODE_CLICK : 0;
}

static int function_key_code(wint_t pressed, struct key *key)
{
    static const int codes[][2] = {
        {KEY_UP, KEY_CODE_UP},
        {KEY_DOWN, KEY_CODE_DOWN},
        {KEY_LEFT, KEY_CODE_LEFT},
        {KEY_RIGHT, KEY_CODE_RIGHT},
        {KEY_PPAGE, KEY_CODE_PAGE_UP},
        {KEY_NPAGE, KEY_CODE_PAGE_DOWN},
        {KEY_HOME, KEY_CODE_HOME},
        {KEY_END, KEY_CODE_END},
        {KEY_BTAB, KEY_CODE_BACK_TAB},
        {KEY_BACKSPACE, KEY_CODE_BACKSPACE},
        {KEY_DC, KEY_CODE_DELETE},
        {KEY_ENTER, KEY_CODE_ENTER},
        {KEY_F(1), '?'},
    };
    if (pressed == KEY_MOUSE)
        return mouse_code(key);
    for (size_t i = 0; i < sizeof codes / sizeof *codes; i++)
        if ((wint_t)codes[i][0] == pressed)
            return codes[i][1];
    return 0;
}

/* The tail of an escape sequence that we do not know must not run as commands. */
static void skip_unknown_sequence(void)
{
    int next = getch();
    if (next != '[') {
        if (next != ERR)
            ungetch(next);
        return;
    }
    do
        next = getch();
    while (next >= ' ' && next < '@');
}

bool terminal_read_key(struct key *key)
{
    for (;;) {
        wint_t pressed = 0;
        int kind = get_wch(&pressed);
        if (kind == ERR)
            return false;
        *key = (struct key){.code = (int)pressed};
        if (kind == KEY_CODE_YES)
            key->code = function_key_code(pressed, key);
        else if (pressed == '\r')
            key->code = KEY_CODE_ENTER;
        else if (pressed == 0x7f || pressed == '\b')
            key->code = KEY_CODE_BACKSPACE;
        else if (pressed == KEY_CODE_ESCAPE)
            skip_unknown_sequence();
        if (key->code)
            return true;
    }
}

static void follow_size(void)
{
    struct winsize size;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row && size.ws_col)
        resizeterm(size.ws_row, size.ws_col);
    terminal_invalidate();
}

unsigned terminal_take_signals(void)
{
    bool resized = signals_take(SIGWINCH);
    if (signals_take(SIGCONT) || resized) {
        if (!isendwin())
            reset_prog_mode();
        follow_size();
    }
    unsigned taken = signals_take(SIGHUP) ? TERMINAL_HANGUP : 0;
    taken |= signals_take(SIGTERM) ? TERMINAL_TERMINATE : 0;
    taken |= signals_take(SIGQUIT) ? TERMINAL_TERMINATE : 0;
    taken |= signals_take(SIGINT) ? TERMINAL_INTERRUPT : 0;
    taken |= signals_take(SIGTSTP) ? TERMINAL_SUSPEND : 0;
    return taken;
}

void terminal_invalidate(void)
{
    clearok(curscr, TRUE);
}

void terminal_suspend(void)
{
    endwin();
    signals_stop_self();
    follow_size();
}

/* Waits for Enter, or for a signal that ends the program. */
static void wait_for_enter(void)
{
    struct pollfd waits[] = {{.fd = terminal_key_fd(), .events = POLLIN}};
    char line[256];
    while (!arrived[SIGHUP] && !arrived[SIGTERM] && !signals_take(SIGINT))
        if (poll(waits, 1, -1) > 0) {
            ssize_t ignored = read(waits[0].fd, line, sizeof line);
            (void)ignored;
            return;
        }
}

/* Passes on the signals that would end us, and stops along with a child that Ctrl-Z stopped. */
static int wait_for_child(pid_t child)
{
    int status = 0;
    for (;;) {
        if (arrived[SIGHUP] || arrived[SIGTERM])
            kill(child, arrived[SIGHUP] ? SIGHUP : SIGTERM);
        pid_t ended = waitpid(child, &status, WUNTRACED);
        if (ended == child && WIFSTOPPED(status)) {
            signals_stop_self();
            kill(child, SIGCONT);
        } else if (ended == child || errno != EINTR) {
            return status;
        }
    }
}

static int spawn_on_terminal(char *const argv[], pid_t *child)
{
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    sigset_t none;
    sigset_t all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, terminal_key_fd(), STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    int failure = posix_spawnp(child, argv[0], &files, &attributes, argv, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return failure;
}

bool terminal_run(char *const argv[], const char *banner, struct error *err)
{
    pid_t child = 0;
    endwin();
    if (banner)
        dprintf(STDOUT_FILENO, "%s\n", banner);
    int failure = spawn_on_terminal(argv, &child);
    int status = failure ? 0 : wait_for_child(child);
    /* Keys that raise signals were meant for the command. */
    signals_take(SIGINT);
    signals_take(SIGQUIT);
    signals_take(SIGTSTP);
    if (status) {
        dprintf(STDOUT_FILENO, "\nThe command failed. Press Enter to go back to ranktree. ");
        wait_for_enter();
    }
    follow_size();
    if (failure)
        return error_set(err, ERROR_FAILED, "cannot run %s: %s", argv[0], strerror(failure));
    if (WIFSIGNALED(status))
        return error_set(err, ERROR_FAILED, "the command ended by signal %d", WTERMSIG(status));
    return status == 0 ||
           error_set(err, ERROR_FAILED, "the command exited with %d", WEXITSTATUS(status));
}
