#include "runtimes/launchers/launcher.h"

#include "base/hosts.h"
#include "base/text.h"

extern const struct launcher_type openmpi_derived_launcher, pals_launcher, mpirun_rsh_launcher,
    hydra_launcher, flux_launcher, pmix_launcher, torchrun_launcher;

const struct launcher_type *const launcher_types[] = {
    &torchrun_launcher,
    &openmpi4_launcher,
    &openmpi5_launcher,
    &openmpi_derived_launcher,
    &pals_launcher,
    &mpirun_rsh_launcher,
    &hydra_launcher,
    &flux_launcher,
    &pmix_launcher,
    &srun_launcher, /* under any other, SLURM_PROCID is a daemon's number and not the rank's */
    NULL,
};

const struct launcher_type launcher_none = {.name = "processes", .wire_number = 0};
const struct launcher_type launcher_unseen = {.name = "batch", .wire_number = 7};
const struct launcher_type launcher_script = {.name = "script", .wire_number = 10};

static bool list_has(const char *const list[LAUNCHER_LIST_SIZE], const char *text,
                     bool (*matches)(const char *text, const char *item))
{
    for (size_t i = 0; i < LAUNCHER_LIST_SIZE && list[i]; i++)
        if (matches(text, list[i]))
            return true;
    return false;
}

const struct launcher_type *launcher_of_number(uint64_t wire_number)
{
    for (const struct launcher_type *const *type = launcher_types; *type; type++)
        if ((*type)->wire_number == wire_number)
            return *type;
    if (wire_number == launcher_unseen.wire_number)
        return &launcher_unseen;
    if (wire_number == launcher_script.wire_number)
        return &launcher_script;
    return wire_number == launcher_none.wire_number ? &launcher_none : NULL;
}

const struct launcher_type *launcher_of_program(const char *file_name)
{
    const struct launcher_type *const *type = launcher_types;
    while (*type && !list_has((*type)->programs, file_name, text_equal))
        type++;
    return *type;
}

const struct launcher_type *launcher_of_daemon(const char *file_name)
{
    const struct launcher_type *const *type = launcher_types;
    while (*type && !list_has((*type)->daemons, file_name, text_equal))
        type++;
    return *type;
}

const struct launcher_type *launcher_of_client(const char *file_name)
{
    const struct launcher_type *const *type = launcher_types;
    while (*type && !list_has((*type)->clients, file_name, text_equal))
        type++;
    return *type;
}

bool launcher_is_system_daemon(const char *file_name)
{
    for (const struct launcher_type *const *type = launcher_types; *type; type++)
        if ((*type)->system_daemon && text_equal((*type)->system_daemon, file_name))
            return true;
    return false;
}

bool launcher_is_singleton_option(const char *word)
{
    for (const struct launcher_type *const *type = launcher_types; *type; type++)
        if ((*type)->singleton_option && text_equal((*type)->singleton_option, word))
            return true;
    return false;
}

const char *launcher_rank_variable(size_t index)
{
    for (const struct launcher_type *const *type = launcher_types; *type; type++)
        for (size_t i = 0; i < LAUNCHER_LIST_SIZE && (*type)->rank_variables[i]; i++)
            if (index-- == 0)
                return (*type)->rank_variables[i];
    return NULL;
}

const char *launcher_size_variable(size_t index)
{
    for (const struct launcher_type *const *type = launcher_types; *type; type++)
        if ((*type)->size_variable && index-- == 0)
            return (*type)->size_variable;
    return NULL;
}

const char *launcher_marker_of(const char *variable)
{
    for (const struct launcher_type *const *type = launcher_types; *type; type++)
        if ((*type)->marker_variable && (list_has((*type)->rank_variables, variable, text_equal) ||
                                         text_equal((*type)->size_variable, variable)))
            return (*type)->marker_variable;
    return variable;
}

bool launcher_owns_variable(const char *entry)
{
    for (const struct launcher_type *const *type = launcher_types; *type; type++)
        if (list_has((*type)->variable_prefixes, entry, text_starts_with))
            return true;
    return false;
}

char *launcher_key_of_daemon(const string_list *words)
{
    char *key = NULL;
    for (const struct launcher_type *const *type = launcher_types; *type && !key; type++)
        key = (*type)->key_of_daemon ? (*type)->key_of_daemon(words) : NULL;
    return key;
}

char *launcher_host_of_key(const char *key)
{
    for (const struct launcher_type *const *type = launcher_types; *type; type++) {
        char *host = (*type)->host_of_key ? (*type)->host_of_key(key) : NULL;
        if (host && host_is_valid(host))
            return host;
        free(host);
    }
    return NULL;
}
