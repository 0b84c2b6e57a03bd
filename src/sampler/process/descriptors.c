/* What a process has open. Several collectors ask, and the list is slow to read. */
#include "sampler/process/state.h"

#include "base/file.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

static void read_descriptors(struct process *process)
{
    AUTO_ARRAY id_array numbers = {0};
    AUTO_CLOSE int folder = proc_open(process->reader, 0, "fd", O_PATH);
    process->has_descriptors = proc_numbers(process->reader, "fd", &numbers);
    array_each (number, &numbers) {
        char name[16];
        char target[PATH_MAX];
        snprintf(name, sizeof name, "%u", *number);
        const ssize_t length = readlinkat(folder, name, target, sizeof target - 1);
        if (length < 0)
            continue;
        target[length] = '\0';
        const uint64_t socket = proc_socket_inode(target);
        array_push(&process->descriptors,
                   (struct descriptor){(int)*number, socket, socket ? NULL : xstrdup(target)});
    }
}

bool process_descriptors(struct process *process, const descriptor_list **list)
{
    if (!process->has_descriptors)
        read_descriptors(process);
    *list = &process->descriptors;
    return process->has_descriptors;
}

void descriptors_forget(struct process *process)
{
    array_each (descriptor, &process->descriptors)
        free(descriptor->target);
    array_free(&process->descriptors);
    process->has_descriptors = false;
}
