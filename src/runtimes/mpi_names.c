#include "runtimes/mpi_names.h"

#include <stdio.h>
#include <strings.h>

#include "base/memory.h"
#include "runtimes/libraries.h"

enum { LONGEST_SYMBOL = 80 };

/* Functions that the public entry jumps to, leaving no frame of its own. */
static const char *const tail_called[][2] = {
    {"ompi_mpi_finalize", "MPI_Finalize"},
    {"MPIR_Finalize_impl", "MPI_Finalize"},
};

static bool cut_prefix(char **text, const char *prefix)
{
    size_t length = strlen(prefix);
    if (strncasecmp(*text, prefix, length) != 0)
        return false;
    *text += length;
    return true;
}

static bool cut_suffix(char *text, const char *suffix)
{
    size_t length = strlen(text), tail = strlen(suffix);
    if (length <= tail || strcasecmp(text + length - tail, suffix) != 0)
        return false;
    text[length - tail] = '\0';
    return true;
}

static const struct mpi_call *call_of_stem(const char *stem)
{
    char name[LONGEST_SYMBOL + sizeof "MPI_"];
    snprintf(name, sizeof name, "MPI_%s", stem);
    return mpi_call_find(name);
}

/* The C spelling of a stem, in its exact letter case. */
static struct mpi_symbol parse_c_stem(const char *text, enum mpi_binding binding)
{
    char stem[LONGEST_SYMBOL];
    snprintf(stem, sizeof stem, "%s", text);
    bool large = cut_suffix(stem, "_c");
    const struct mpi_call *call = call_of_stem(stem);
    if (!call || strcmp(call->name + strlen("MPI_"), stem) != 0)
        return (struct mpi_symbol){0};
    return (struct mpi_symbol){call, binding, large};
}

/* `certain`: the prefix or the module already rules out a function of the user's. */
static struct mpi_symbol parse_fortran_stem(char *stem, bool certain)
{
    bool marked = false;
    for (int i = 0; i < 2; i++)
        marked |= cut_suffix(stem, "_");
    bool large = cut_suffix(stem, "_large");
    marked |= cut_suffix(stem, "_f08ts") || cut_suffix(stem, "_f08") || cut_suffix(stem, "_fts");
    cut_suffix(stem, "_f");
    cut_suffix(stem, "_cptr");
    large |= cut_suffix(stem, "_c");
    const struct mpi_call *call = marked || certain ? call_of_stem(stem) : NULL;
    return call ? (struct mpi_symbol){call, BINDING_FORTRAN, large} : (struct mpi_symbol){0};
}

static struct mpi_symbol parse_public(const char *whole, char *stem, const char *module)
{
    bool capitals = whole[0] == 'M' || whole[0] == 'P';
    struct mpi_symbol symbol = capitals ? parse_c_stem(stem, BINDING_C) : (struct mpi_symbol){0};
    if (symbol.call)
        return symbol;
    bool profiling = whole[0] == 'p';
    return parse_fortran_stem(stem,
                              capitals || profiling || runtime_of_file(module)->role == ROLE_MPI);
}

static struct mpi_symbol parse_inner(char *stem, const char *module)
{
    for (size_t i = 0; i < COUNT_OF(tail_called); i++)
        if (strcmp(stem, tail_called[i][0]) == 0)
            return (struct mpi_symbol){mpi_call_find(tail_called[i][1]), BINDING_INNER, false};
    if (cut_prefix(&stem, "ompi_")) {
        bool binding = cut_suffix(stem, "_f") || cut_suffix(stem, "_f08");
        return binding ? parse_fortran_stem(stem, true) : (struct mpi_symbol){0};
    }
    if (cut_prefix(&stem, "MPIR_")) {
        cut_suffix(stem, "_large");
        bool binding = cut_suffix(stem, "_cdesc");
        return binding ? parse_c_stem(stem, BINDING_INNER) : (struct mpi_symbol){0};
    }
    if (cut_prefix(&stem, "internal_") && (!module || runtime_of_file(module)->role == ROLE_MPI))
        return parse_c_stem(stem, BINDING_INNER);
    return (struct mpi_symbol){0};
}

struct mpi_symbol mpi_symbol_parse(const char *symbol, const char *module)
{
    if (!symbol || !symbol[0] || !strchr("MPmpoi", symbol[0]))
        return (struct mpi_symbol){0};
    size_t length = strcspn(symbol, "@.");
    if (length >= LONGEST_SYMBOL)
        return (struct mpi_symbol){0};
    char text[LONGEST_SYMBOL];
    memcpy(text, symbol, length);
    text[length] = '\0';

    char *stem = text;
    if (cut_prefix(&stem, "MPI_") || cut_prefix(&stem, "PMPI_"))
        return parse_public(text, stem, module);
    if (cut_prefix(&stem, "PMPIR_")) /* MPICH's profiling names in mpi_f08 */
        return parse_fortran_stem(stem, false);
    return parse_inner(text, module);
}

const char *mpi_canonical_name(const char *symbol, const char *module)
{
    const struct mpi_call *call = mpi_symbol_parse(symbol, module).call;
    return call ? call->name : NULL;
}
