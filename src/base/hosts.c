#include "base/hosts.h"

#include "base/hash.h"
#include "base/hostlist.h"
#include "base/text.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <pthread.h>
#include <unistd.h>

static char host_name[HOST_NAME_LIMIT + 1];

static void read_host_name(void)
{
    if (gethostname(host_name, sizeof host_name - 1) != 0 || !*host_name)
        strcpy(host_name, "localhost");
}

const char *this_host(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_host_name);
    return host_name;
}

bool host_is_local(const char *host)
{
    return host_same(host, this_host()) || text_equal(host, "localhost") ||
           text_equal(host, "127.0.0.1");
}

string_list host_addresses(bool for_others)
{
    string_list addresses = {0};
    struct ifaddrs *interfaces;
    if (getifaddrs(&interfaces) != 0)
        return addresses;
    for (const struct ifaddrs *at = interfaces; at; at = at->ifa_next) {
        if (!at->ifa_addr || (for_others && (at->ifa_flags & (IFF_UP | IFF_LOOPBACK)) != IFF_UP))
            continue;
        const struct in_addr *four = &((struct sockaddr_in *)(void *)at->ifa_addr)->sin_addr;
        const struct in6_addr *six = &((struct sockaddr_in6 *)(void *)at->ifa_addr)->sin6_addr;
        char text[INET6_ADDRSTRLEN];
        if (at->ifa_addr->sa_family == AF_INET)
            array_push(&addresses, xstrdup(inet_ntop(AF_INET, four, text, sizeof text)));
        else if (at->ifa_addr->sa_family == AF_INET6 && !IN6_IS_ADDR_LINKLOCAL(six))
            array_push(&addresses, xstrdup(inet_ntop(AF_INET6, six, text, sizeof text)));
    }
    freeifaddrs(interfaces);
    return addresses;
}

bool host_is_valid(const char *host)
{
    if (!*host || *host == '-' || strlen(host) > HOST_NAME_LIMIT)
        return false;
    for (const char *at = host; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("-._:", *at))
            return false;
    return true;
}

/* Equal for a short name and its full form. */
static uint64_t hash_of_host(const char *name)
{
    uint64_t hash = 0;
    bool numeric = isdigit((unsigned char)*name) && !name[strspn(name, "0123456789.")];
    for (; *name && (numeric || *name != '.'); name++)
        hash = hash_mix(hash, (uint64_t)tolower((unsigned char)*name));
    return hash;
}

int64_t host_set_find(const struct host_set *set, const char *name)
{
    const uint64_t *slot;
    for (uint64_t key = hash_of_host(name); (slot = map_find(&set->index, key)); key++)
        if (host_same(set->names.items[*slot], name))
            return (int64_t)*slot;
    return host_is_local(name) && name != this_host() ? host_set_find(set, this_host()) : -1;
}

uint32_t host_set_add(struct host_set *set, const char *name)
{
    int64_t known = host_set_find(set, name);
    if (known >= 0)
        return (uint32_t)known;
    if (host_is_local(name) && !host_same(name, this_host()))
        name = this_host();
    uint64_t key = hash_of_host(name);
    while (map_find(&set->index, key))
        key++;
    *map_slot(&set->index, key) = set->names.count;
    array_push(&set->names, xstrdup(name));
    return (uint32_t)set->names.count - 1;
}

void host_set_free(struct host_set *set)
{
    string_list_free(&set->names);
    map_free(&set->index);
}
