/* Names the other end of a socket from the tables under /proc/PID/net. */
#include "collectors/life/waits.h"

#include <arpa/inet.h>
#include <string.h>

enum { MOST_WORDS = 10 };

/* Splits the line that has `inode` as its word number `column`; returns how many words it has. */
static size_t find_line(char *table, size_t column, uint64_t inode, char *words[MOST_WORDS])
{
    for (char *rest = table; rest;) {
        char *position;
        size_t count = 0;
        for (char *word = strtok_r(strsep(&rest, "\n"), " ", &position); word && count < MOST_WORDS;
             word = strtok_r(NULL, " ", &position))
            words[count++] = word;
        if (count > column && strtoull(words[column], NULL, 10) == inode)
            return count;
    }
    return 0;
}

/* The kernel prints an address as hexadecimal words in the host's byte order, then the port. */
static unsigned parse_address(const char *word, char text[INET6_ADDRSTRLEN])
{
    uint32_t parts[4] = {0};
    size_t count = strcspn(word, ":") / 8;
    for (size_t i = 0; i < count && i < COUNT_OF(parts); i++) {
        char digits[9] = {0};
        memcpy(digits, word + i * 8, 8);
        parts[i] = (uint32_t)strtoul(digits, NULL, 16);
    }
    inet_ntop(count > 1 ? AF_INET6 : AF_INET, parts, text, INET6_ADDRSTRLEN);
    const char *port = strchr(word, ':');
    return port ? (unsigned)strtoul(port + 1, NULL, 16) : 0;
}

static bool describe_internet(const struct process *process, const char *table_name, uint64_t inode,
                              struct buffer *out)
{
    enum { LOCAL = 1, REMOTE = 2, INODE = 9 };
    AUTO_FREE char *table = proc_read_all(process->reader, 0, table_name, NULL);
    char *words[MOST_WORDS];
    if (!find_line(table, INODE, inode, words))
        return false;
    const char *protocol = strstr(table_name, "tcp") ? "TCP" : "UDP";
    char address[INET6_ADDRSTRLEN];
    unsigned port = parse_address(words[REMOTE], address);
    if (!port)
        buffer_printf(out, "%s socket on port %u", protocol, parse_address(words[LOCAL], address));
    else if (strchr(address, ':'))
        buffer_printf(out, "%s socket to [%s]:%u", protocol, address, port);
    else
        buffer_printf(out, "%s socket to %s:%u", protocol, address, port);
    return true;
}

bool socket_describe(const struct process *process, uint64_t inode, struct buffer *out)
{
    enum { INODE = 6, PATH = 7 };
    AUTO_FREE char *table = proc_read_all(process->reader, 0, "net/unix", NULL);
    char *words[MOST_WORDS];
    size_t count = find_line(table, INODE, inode, words);
    if (count) {
        buffer_printf(out, "Unix socket%s%s", count > PATH ? " " : "",
                      count > PATH ? words[PATH] : "");
        return true;
    }
    static const char *const tables[] = {"net/tcp", "net/tcp6", "net/udp", "net/udp6"};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        if (describe_internet(process, tables[i], inode, out))
            return true;
    return false;
}
