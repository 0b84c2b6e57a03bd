#include "tree/path.h"

#include "runtimes/libraries.h"
#include "tree/label.h"

#include <string.h>

enum {
    LEAST_FOLDED_CALLS = 4,
    LONGEST_CYCLE = 16,
    LONGEST_UNFOLDED_PATH = 200, /* past this, recursion with no pattern is folded too */
};

struct frame_key {
    uint64_t offset;
    string_id function, file, module;
    uint32_t line;
    uint32_t sentence, is_region;
};

static struct frame_key describe(const struct session *session, const struct frame *frame,
                                 enum detail detail)
{
    struct frame_key key = {.function = frame->function, .is_region = frame->flags & FRAME_REGION};
    const bool has_address = !(frame->flags & (FRAME_PYTHON | FRAME_MARKER));
    /* Every Python file has a function called <module>. */
    if (detail != DETAIL_FUNCTION || (frame->flags & FRAME_PYTHON))
        key.file = frame->file;
    if (detail != DETAIL_FUNCTION)
        key.line = frame->line;
    if (!frame->function || (has_address && detail >= DETAIL_PC)) {
        key.module = session_module(session, frame->module)->path;
        key.offset = frame_offset_at(frame, detail);
    }
    if (frame->function && detail == DETAIL_PC && frame->function_offset) {
        key.module = 0;
        key.offset = frame->function_offset;
    }
    return key;
}

static uint32_t key_of(struct path_maker *maker, frame_id id)
{
    uint64_t *known = map_slot(&maker->key_of_frame, id);
    if (!*known) {
        const struct frame_key key =
            describe(maker->session, session_frame(maker->session, id), maker->options->detail);
        *known = intern_add(&maker->keys, &key, sizeof key);
    }
    return (uint32_t)*known;
}

uint32_t path_sentence_key(struct path_maker *maker, uint32_t sentence)
{
    const struct frame_key key = {.sentence = sentence};
    return intern_add(&maker->keys, &key, sizeof key);
}

static const struct frame *frame_at(const struct path_maker *maker, size_t index)
{
    return session_frame(maker->session, maker->path.items[index].step.frame);
}

static void unroll(struct path_maker *maker, stack_id id)
{
    maker->path.count = session_stack(maker->session, id)->depth;
    array_reserve(&maker->path, maker->path.count);
    for (size_t at = maker->path.count; at > 0;) {
        const struct stack *stack = session_stack(maker->session, id);
        maker->path.items[--at] = (struct path_step){
            {.frame = stack->frame, .stack = id, .least_calls = 1, .most_calls = 1},
            key_of(maker, stack->frame)};
        id = stack->caller;
    }
}

static const char *function_at(const struct path_maker *maker, size_t index)
{
    return session_string(maker->session, frame_at(maker, index)->function);
}

/* gfortran writes a main of its own to call the program, and gives it a line of the user's.
 * Where a pasted stack begins with main, that may as well be the program's own name. */
static bool is_fortran_main(const struct path_maker *maker, size_t index)
{
    static const char *const suffixes[] = {".f", ".for", ".f77", ".f90", ".f95", ".f03", ".f08"};
    const string_id file = frame_at(maker, index)->file;
    const char *suffix = strrchr(session_string(maker->session, file), '.');
    if (index == 0 || !suffix || strcmp(function_at(maker, index), "main") != 0 ||
        index + 1 == maker->path.count || frame_at(maker, index + 1)->file != file)
        return false;
    for (size_t i = 0; i < COUNT_OF(suffixes); i++)
        if (strcasecmp(suffix, suffixes[i]) == 0)
            return true;
    return false;
}

static size_t count_thread_entry_frames(const struct path_maker *maker)
{
    size_t count = 0;
    for (; count + 1 < maker->path.count; count++) {
        const char *name = function_at(maker, count);
        name += strspn(name, "_");
        if (strcmp(name, "clone") != 0 && strcmp(name, "clone3") != 0 &&
            strcmp(name, "start_thread") != 0)
            break;
    }
    return count;
}

/* The index of the first frame that the programmer wrote or, with none, of a thread's function. */
static size_t count_startup_frames(const struct path_maker *maker)
{
    for (size_t i = 0; i < maker->path.count; i++) {
        const struct frame *frame = frame_at(maker, i);
        const bool is_entry = i == 0 && strcmp(function_at(maker, i), "_start") == 0;
        /* A stripped program's _start has no name, but the C library's frames follow it. */
        const bool is_unnamed_entry = i == 0 && !frame->function && maker->path.count > 1 &&
                                      (frame_at(maker, 1)->flags & FRAME_SYSTEM);
        if (python_file_starts_program(session_string(maker->session, frame->file)))
            return i;
        if (!(frame->flags & FRAME_SYSTEM) && !is_entry && !is_unnamed_entry)
            return i + is_fortran_main(maker, i);
    }
    return count_thread_entry_frames(maker);
}

/* Whether a frame below an MPI call is the user's callback. What MPI itself calls in libraries
 * that we do not know must stay cut, so it takes a link to the code above the call. */
static bool is_callback(const struct path_maker *maker, size_t kept, const struct frame *frame)
{
    const struct frame *call = frame_at(maker, kept - 1);
    if (!(call->flags & FRAME_MPI) || !frame_is_application(frame))
        return false;
    const bool other_module = frame->module && frame->module != call->module;
    if ((frame->flags & FRAME_PYTHON) ||
        (other_module &&
         (session_module(maker->session, frame->module)->flags & MODULE_EXECUTABLE)))
        return true;
    const size_t nearest = kept > LONGEST_UNFOLDED_PATH ? kept - LONGEST_UNFOLDED_PATH : 0;
    for (size_t i = nearest; i + 1 < kept; i++) {
        const struct frame *above = frame_at(maker, i);
        if (frame_is_application(above) && ((other_module && above->module == frame->module) ||
                                            (frame->file && above->file == frame->file)))
            return true;
    }
    return false;
}

static enum frame_rule rule_of(const frame_rules *rules, frame_id frame)
{
    return rules && frame < rules->count ? rules->items[frame] : RULE_SHOW;
}

static void apply_rules(struct path_maker *maker, size_t first)
{
    struct path_step *path = maker->path.items;
    size_t kept = 0;
    bool cutting = false;
    for (size_t i = first; i < maker->path.count; i++) {
        const enum frame_rule rule = rule_of(maker->options->rules, path[i].step.frame);
        const struct frame *frame = frame_at(maker, i);
        /* Whatever library calls a script back, as PyTorch does a model's forward. */
        const bool is_script =
            frame->flags & FRAME_PYTHON && frame_is_application(frame) && rule == RULE_SHOW;
        if (cutting && !is_script && !is_callback(maker, kept, frame)) {
            path[kept - 1].step.frames_cut++;
            continue;
        }
        cutting = rule == RULE_CUT;
        if (rule != RULE_HIDE)
            path[kept++] = path[i];
    }
    maker->path.count = kept;
}

static void add_line(struct step *step, uint32_t line)
{
    for (size_t i = 0; i < STEP_LINES && line && line != step->lines[i]; i++) {
        if (!step->lines[i] || line < step->lines[i]) {
            const uint32_t higher = step->lines[i];
            step->lines[i] = line;
            line = higher;
        }
    }
}

static bool lines_are_listable(const struct step *step, const struct frame *frame)
{
    return step->lines_differ ? step->lines[0] : frame->line;
}

void step_merge_lines(const struct session *session, struct step *step, const struct step *other)
{
    const struct frame *own = session_frame(session, step->frame);
    const struct frame *others = session_frame(session, other->frame);
    if (!other->lines_differ && own->line == others->line && own->file == others->file)
        return;
    if (own->file == others->file && lines_are_listable(step, own) &&
        lines_are_listable(other, others)) {
        add_line(step, own->line);
        add_line(step, others->line);
        for (size_t i = 0; i < STEP_LINES; i++)
            add_line(step, other->lines[i]);
    } else {
        memset(step->lines, 0, sizeof step->lines);
    }
    step->lines_differ = true;
}

/* Counts a deeper call into a step, which then stands for the deeper one. */
static void fold_into(const struct path_maker *maker, struct step *step, const struct step *deeper)
{
    const struct step outer = *step;
    *step = *deeper;
    step->least_calls = step->most_calls = outer.most_calls + deeper->most_calls;
    step_merge_lines(maker->session, step, &outer);
}

/* How many whole times the `period` steps at `start` stand in a row. */
static size_t count_turns(const struct path_maker *maker, size_t start, size_t period)
{
    const struct path_step *path = maker->path.items;
    size_t end = start + period;
    while (end < maker->path.count && path[end].key == path[end - period].key)
        end++;
    return (end - start) / period;
}

static void fold_cycles(struct path_maker *maker)
{
    struct path_step *path = maker->path.items;
    size_t kept = 0;
    for (size_t at = 0; at < maker->path.count;) {
        size_t period = 1;
        size_t turns = 0;
        while (period <= LONGEST_CYCLE &&
               (turns = count_turns(maker, at, period)) < LEAST_FOLDED_CALLS)
            period++;
        if (period > LONGEST_CYCLE)
            period = turns = 1;
        memmove(&path[kept], &path[at], period * sizeof *path);
        for (size_t i = period; i < period * turns; i++)
            fold_into(maker, &path[kept + i % period].step, &path[at + i].step);
        kept += period;
        at += period * turns;
    }
    maker->path.count = kept;
}

/* Between the first and the last call of a much repeated frame, keeps each frame once. */
static void fold_irregular_recursion(struct path_maker *maker)
{
    struct path_step *path = maker->path.items;
    const size_t keys = intern_limit(&maker->keys);
    AUTO_FREE struct {
        uint32_t calls, last, folded_at;
    } *uses = xcalloc(keys, sizeof *uses);
    for (size_t i = 0; i < maker->path.count; i++) {
        uses[path[i].key].calls++;
        uses[path[i].key].last = (uint32_t)i;
    }
    size_t kept = 0;
    size_t recursion_start = 0; /* in the kept steps */
    size_t recursion_end = 0;   /* in the original steps */
    for (size_t i = 0; i < maker->path.count; i++) {
        __typeof__(uses) use = &uses[path[i].key];
        if (i >= recursion_end)
            recursion_start = kept;
        if (use->calls >= LEAST_FOLDED_CALLS && use->last >= recursion_end)
            recursion_end = use->last + 1;
        if (use->folded_at > recursion_start) {
            fold_into(maker, &path[use->folded_at - 1].step, &path[i].step);
        } else {
            path[kept++] = path[i];
            use->folded_at = (uint32_t)kept;
        }
    }
    maker->path.count = kept;
}

void path_make(struct path_maker *maker, stack_id stack, bool cut_short)
{
    unroll(maker, stack);
    apply_rules(maker,
                maker->options->without_startup && !cut_short ? count_startup_frames(maker) : 0);
    fold_cycles(maker);
    if (maker->path.count > LONGEST_UNFOLDED_PATH)
        fold_irregular_recursion(maker);
}

void path_maker_free(struct path_maker *maker)
{
    array_free(&maker->path);
    intern_free(&maker->keys);
    map_free(&maker->key_of_frame);
}
