#include "collectors/variables/location.h"

#include "arch/abi.h"
#include "base/text.h"
#include "symbols/arithmetic.h"
#include "symbols/die.h"
#include "symbols/linkage.h"
#include "symbols/object.h"

#include <dwarf.h>

enum { BLOCK_DEPTH_MAX = 64, NESTING_MAX = 8 };
enum { TAIL_CALL = 0 }; /* as a return offset; no code is there */

/* One expression being run. It may need others, each of which is nested one deeper. */
struct evaluation {
    const struct debug_frame *frame;
    Dwarf_Attribute *attribute;
    const struct location *object;
    unsigned nesting;
};

/* An argument, by the register that carried it or, where none did, by the callee's parameter. */
struct argument_key {
    unsigned register_operation; /* a DW_OP_regN, or 0 */
    Dwarf_Die parameter;
};

static struct location evaluate(struct evaluation evaluation);

enum access location_read(const struct debug_frame *frame, const struct location *location,
                          void *bytes, size_t size)
{
    if (location->in_memory)
        return size == 0 || snapshot_read(frame->snapshot, location->address, bytes, size)
                   ? ACCESS_OK
                   : ACCESS_UNREADABLE;
    if (location->address > LOCATION_BYTES_MAX || size > LOCATION_BYTES_MAX - location->address ||
        memchr(location->known + location->address, false, size))
        return ACCESS_OPTIMISED_OUT;
    memcpy(bytes, location->bytes + location->address, size);
    return ACCESS_OK;
}

enum access location_read_integer(const struct debug_frame *frame, const struct location *location,
                                  size_t size, bool is_signed, uint64_t *value)
{
    *value = 0;
    if (size == 0 || size > sizeof *value)
        return ACCESS_OPTIMISED_OUT;
    enum access access = location_read(frame, location, value, size);
    *value = integer_extend(*value, 8 * size, is_signed);
    return access;
}

/* The number that an expression leaves: an address, a register's contents or a value. */
static bool evaluate_number(struct evaluation evaluation, uint64_t *number)
{
    struct location result = evaluate(evaluation);
    *number = result.address;
    return result.in_memory || location_read_integer(evaluation.frame, &result, sizeof *number,
                                                     false, number) == ACCESS_OK;
}

static bool constant_number(Dwarf_Attribute *attribute, uint64_t *number)
{
    unsigned form = dwarf_whatform(attribute);
    if (form == DW_FORM_sdata || form == DW_FORM_implicit_const)
        return dwarf_formsdata(attribute, (Dwarf_Sword *)number) == 0;
    return form != DW_FORM_sec_offset && form != DW_FORM_loclistx &&
           dwarf_formudata(attribute, number) == 0;
}

static struct location constant_location(Dwarf_Attribute *constant)
{
    struct location location = {0};
    Dwarf_Block block;
    uint64_t number = 0;
    const char *text = dwarf_formstring(constant);
    if (text)
        location_store(&location, 0, text, strlen(text) + 1);
    else if (dwarf_formblock(constant, &block) == 0)
        location_store(&location, 0, block.data, block.length);
    else if (constant_number(constant, &number))
        location_store(&location, 0, &number, sizeof number);
    return location;
}

static struct location locate_variable(const struct debug_frame *frame, Dwarf_Die *variable,
                                       unsigned nesting)
{
    Dwarf_Attribute attribute;
    if (!dwarf_hasattr(variable, DW_AT_const_value) &&
        dwarf_attr_integrate(variable, DW_AT_location, &attribute))
        return evaluate((struct evaluation){frame, &attribute, NULL, nesting});
    if (dwarf_attr_integrate(variable, DW_AT_const_value, &attribute))
        return constant_location(&attribute);
    return (struct location){0};
}

/* A contained procedure's types may refer to its host's variables, which are in another frame. */
static bool is_own_variable(const struct debug_frame *frame, Dwarf_Die *variable)
{
    if (!frame->scopes)
        return false;
    Dwarf_Die *function = &frame->scopes->scopes[0];
    Dwarf_Die next;
    return variable->cu == function->cu && dwarf_dieoffset(variable) > dwarf_dieoffset(function) &&
           (dwarf_siblingof(function, &next) != 0 ||
            dwarf_dieoffset(variable) < dwarf_dieoffset(&next));
}

static bool variable_number(const struct debug_frame *frame, Dwarf_Die *variable, unsigned nesting,
                            uint64_t *number)
{
    Dwarf_Die type;
    if ((!is_own_variable(frame, variable) && !dwarf_hasattr(variable, DW_AT_const_value)) ||
        !type_of(variable, &type))
        return false;
    struct location location = locate_variable(frame, variable, nesting);
    return location_read_integer(frame, &location, type_size(&type), type_is_signed(&type),
                                 number) == ACCESS_OK;
}

/* An attribute by its name in DWARF 5, or by the one that GCC used before; or NULL. */
static Dwarf_Attribute *site_attribute(Dwarf_Die *die, unsigned name, unsigned old_name,
                                       Dwarf_Attribute *attribute)
{
    return dwarf_attr(die, name, attribute) ? attribute : dwarf_attr(die, old_name, attribute);
}

/* Whether this is the call that returns to `offset`, or for TAIL_CALL one that never returns. */
static bool returns_to(Dwarf_Die *site, uint64_t offset)
{
    Dwarf_Attribute attribute;
    Dwarf_Addr address = 0;
    if (site_attribute(site, DW_AT_call_tail_call, DW_AT_GNU_tail_call, &attribute))
        return offset == TAIL_CALL;
    return offset != TAIL_CALL &&
           site_attribute(site, DW_AT_call_return_pc, DW_AT_low_pc, &attribute) &&
           dwarf_formaddr(&attribute, &address) == 0 && address == offset;
}

static bool find_site(Dwarf_Die *scope, unsigned depth, uint64_t return_offset, Dwarf_Die *site)
{
    if (depth > BLOCK_DEPTH_MAX)
        return false;
    die_each_child (die, scope) {
        int tag = dwarf_tag(&die);
        if ((tag == DW_TAG_call_site || tag == DW_TAG_GNU_call_site) &&
            returns_to(&die, return_offset)) {
            *site = die;
            return true;
        }
        if ((tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine) &&
            find_site(&die, depth + 1, return_offset, site))
            return true;
    }
    return false;
}

static bool calls(Dwarf_Die *site, const struct debug_frame *frame)
{
    Dwarf_Attribute attribute;
    Dwarf_Die target;
    if (!site_attribute(site, DW_AT_call_origin, DW_AT_abstract_origin, &attribute) ||
        !dwarf_formref_die(&attribute, &target))
        return false;
    if (die_has_code(&target))
        return target.addr == frame->scopes->scopes[0].addr;
    const char *name = die_symbol(&target);
    const char *symbol = frame->native->symbol;
    return name && symbol && text_equal(name, symbol);
}

/* A function that makes tail calls may have been entered again through them. */
static bool may_reenter(Dwarf_Die *function)
{
    Dwarf_Die site;
    bool all_listed = dwarf_hasattr(function, DW_AT_call_all_calls) ||
                      dwarf_hasattr(function, DW_AT_call_all_tail_calls) ||
                      dwarf_hasattr(function, DW_AT_GNU_all_call_sites) ||
                      dwarf_hasattr(function, DW_AT_GNU_all_tail_call_sites);
    return !all_listed || find_site(function, 0, TAIL_CALL, &site);
}

static bool is_argument(Dwarf_Die *parameter, const struct argument_key *key)
{
    Dwarf_Die formal;
    if (!key->register_operation)
        return (die_follow(parameter, DW_AT_call_parameter, &formal) ||
                die_follow(parameter, DW_AT_abstract_origin, &formal)) &&
               formal.addr == key->parameter.addr;
    Dwarf_Attribute attribute;
    const Dwarf_Op *operation =
        attribute_sole_operation(dwarf_attr(parameter, DW_AT_location, &attribute));
    return operation && operation->atom == key->register_operation;
}

/*
 * An argument of `frame`, as its caller describes the call. False unless it is certain that this
 * very call began the frame: after a tail call, the arguments were another function's.
 */
static bool passed_argument(const struct debug_frame *frame, const struct argument_key *key,
                            unsigned nesting, uint64_t *number)
{
    const struct debug_frame *caller = frame->caller;
    Dwarf_Die site;
    if (!caller ||
        !find_site(&caller->scopes->scopes[0], 0, caller->native->pc - caller->native->module->bias,
                   &site) ||
        !calls(&site, frame) || may_reenter(&frame->scopes->scopes[0]))
        return false;
    Dwarf_Attribute value;
    die_each_child (parameter, &site)
        if (is_argument(&parameter, key))
            return site_attribute(&parameter, DW_AT_call_value, DW_AT_GNU_call_site_value,
                                  &value) &&
                   evaluate_number((struct evaluation){caller, &value, NULL, nesting}, number);
    return false;
}

/* What a register held on entry to the function. */
static bool entry_value(const struct evaluation *outer, const Dwarf_Op *operation, uint64_t *number)
{
    Dwarf_Attribute inner;
    if (dwarf_getlocation_attr(outer->attribute, operation, &inner) != 0)
        return false;
    const Dwarf_Op *named = attribute_sole_operation(&inner);
    return named && named->atom >= DW_OP_reg0 && named->atom <= DW_OP_reg31 &&
           passed_argument(outer->frame, &(struct argument_key){.register_operation = named->atom},
                           outer->nesting + 1, number);
}

static bool file_address(const struct evaluation *outer, const Dwarf_Op *operation,
                         uint64_t *address)
{
    Dwarf_Attribute entry;
    Dwarf_Addr offset = operation->number;
    if (operation->atom != DW_OP_addr &&
        (dwarf_getlocation_attr(outer->attribute, operation, &entry) != 0 ||
         dwarf_formaddr(&entry, &offset) != 0))
        return false;
    *address = offset + outer->frame->native->module->bias;
    return offset != 0; /* else the linker discarded the variable */
}

static bool frame_address(const struct evaluation *outer, uint64_t distance, uint64_t *address)
{
    Dwarf_Attribute base;
    if (!outer->frame->scopes ||
        !dwarf_attr_integrate(&outer->frame->scopes->scopes[0], DW_AT_frame_base, &base) ||
        !evaluate_number((struct evaluation){outer->frame, &base, NULL, outer->nesting + 1},
                         address))
        return false;
    *address += distance;
    return true;
}

/* Where this thread has the module's thread-local variables. The program is module number 1, and a
 * library learns its number, or its distance from the thread pointer, from a relocation. */
static bool thread_block(const struct debug_frame *frame, uint64_t *address)
{
    const struct loaded_module *module = frame->native->module;
    struct process *process = frame->snapshot->process;
    const uint64_t pointer = snapshot_thread_pointer(frame->snapshot);
    struct thread_slot slot = {0};
    uint64_t word = 1;
    if (!pointer || (!module->is_executable &&
                     (!object_thread_slot(module->object, &slot) ||
                      !process_read(process, module->bias + slot.offset, &word, sizeof word))))
        return false;
    uint64_t index[2];
    if (slot.kind == SLOT_HOLDS_EITHER && process_read(process, word, index, sizeof index))
        return index[1] == slot.variable &&
               abi_thread_block(process_read, process, pointer, index[0], address);
    if (slot.kind == SLOT_HOLDS_MODULE)
        return abi_thread_block(process_read, process, pointer, word, address);
    *address = pointer + word - slot.variable;
    return true;
}

/* Split DWARF has a thread-local's place in a table. GCC puts its address in the file there. */
static bool thread_place(const struct evaluation *outer, const Dwarf_Op *operation,
                         uint64_t *number)
{
    const struct object_segment *block =
        object_segment_find(outer->frame->native->module->object, PT_TLS);
    Dwarf_Attribute entry;
    if (!block || dwarf_getlocation_attr(outer->attribute, operation, &entry) != 0 ||
        dwarf_formudata(&entry, number) != 0)
        return false;
    *number -= *number >= block->memory_size ? block->offset : 0;
    return *number < block->memory_size;
}

static bool resolve_number(const struct evaluation *outer, const Dwarf_Op *operation,
                           uint64_t *number)
{
    Dwarf_Die die;
    switch (operation->atom) {
    case DW_OP_addr:
    case DW_OP_addrx:
    case DW_OP_GNU_addr_index:
        return file_address(outer, operation, number);
    case DW_OP_constx:
    case DW_OP_GNU_const_index:
        return thread_place(outer, operation, number);
    case DW_OP_form_tls_address:
    case DW_OP_GNU_push_tls_address:
        return thread_block(outer->frame, number);
    case DW_OP_fbreg:
        return frame_address(outer, operation->number, number);
    case DW_OP_push_object_address:
        *number = outer->object ? outer->object->address : 0;
        return outer->object && outer->object->in_memory;
    case DW_OP_entry_value:
    case DW_OP_GNU_entry_value:
        return entry_value(outer, operation, number);
    case DW_OP_GNU_parameter_ref: /* one that the compiler stopped passing */
        return dwarf_getlocation_die(outer->attribute, operation, &die) == 0 &&
               passed_argument(outer->frame, &(struct argument_key){.parameter = die},
                               outer->nesting + 1, number);
    case DW_OP_GNU_variable_value:
        return dwarf_getlocation_die(outer->attribute, operation, &die) == 0 &&
               variable_number(outer->frame, &die, outer->nesting + 1, number);
    default:
        return false;
    }
}

static enum resolution resolve(void *context, const Dwarf_Op *operation, uint64_t *number)
{
    const struct evaluation *outer = context;
    if (operation->atom != DW_OP_call2 && operation->atom != DW_OP_call4)
        return resolve_number(outer, operation, number) ? RESOLVED_NUMBER : UNRESOLVED;
    /* A call stands for a variable's location: gfortran's DWARF 4 gives a string's length so. */
    Dwarf_Die variable;
    if (dwarf_getlocation_die(outer->attribute, operation, &variable) != 0 ||
        !is_own_variable(outer->frame, &variable))
        return UNRESOLVED;
    struct location location = locate_variable(outer->frame, &variable, outer->nesting + 1);
    *number = location.address;
    if (location.in_memory)
        return RESOLVED_NUMBER;
    return variable_number(outer->frame, &variable, outer->nesting + 1, number)
               ? RESOLVED_AS_STACK_VALUE
               : UNRESOLVED;
}

static bool read_memory(void *context, uint64_t address, void *buffer, size_t size)
{
    const struct evaluation *evaluation = context;
    return snapshot_read(evaluation->frame->snapshot, address, buffer, size);
}

static struct location evaluate(struct evaluation evaluation)
{
    const struct snapshot *snapshot = evaluation.frame->snapshot;
    const struct native_frame *native = evaluation.frame->native;
    Dwarf_Op *operations = NULL;
    size_t count = 0;
    if (evaluation.nesting > NESTING_MAX ||
        dwarf_getlocation_addr(evaluation.attribute, native->lookup_pc - native->module->bias,
                               &operations, &count, 1) != 1)
        return (struct location){0};
    /* The unwinder restores no vector register. */
    bool has_vectors = native == snapshot->frames && snapshot->source == SNAPSHOT_STOPPED;
    struct expression_inputs inputs = {
        .registers = &evaluation.frame->registers,
        .vectors = has_vectors ? snapshot->vectors : NULL,
        .cfa = native->cfa,
        .context = &evaluation,
        .read = read_memory,
        .attribute = evaluation.attribute,
        .resolve = resolve,
    };
    return expression_run(&inputs, operations, count);
}

struct location location_of_variable(const struct debug_frame *frame, Dwarf_Die *variable)
{
    return locate_variable(frame, variable, 0);
}

struct location location_in_thread(const struct debug_frame *frame, uint64_t position)
{
    uint64_t block;
    return thread_block(frame, &block) ? location_in_memory(block + position)
                                       : (struct location){0};
}

bool attribute_number(const struct debug_frame *frame, Dwarf_Attribute *attribute,
                      const struct location *object, uint64_t *number)
{
    Dwarf_Die variable;
    if (dwarf_formref_die(attribute, &variable))
        return variable_number(frame, &variable, 0, number);
    return constant_number(attribute, number) ||
           evaluate_number((struct evaluation){frame, attribute, object, 0}, number);
}

/* DW_AT_string_length is a variable, or says where the length is stored. */
bool string_length(const struct debug_frame *frame, Dwarf_Die *type, const struct location *string,
                   uint64_t *length)
{
    Dwarf_Attribute attribute;
    Dwarf_Die variable;
    if (!dwarf_attr(type, DW_AT_string_length, &attribute))
        return dwarf_attr(type, DW_AT_byte_size, &attribute) &&
               attribute_number(frame, &attribute, string, length);
    if (dwarf_formref_die(&attribute, &variable))
        return attribute_number(frame, &attribute, string, length);
    uint64_t size = sizeof *length;
    if (!die_number(type, DW_AT_string_length_byte_size, &size))
        die_number(type, DW_AT_byte_size, &size);
    struct location stored = evaluate((struct evaluation){frame, &attribute, string, 0});
    return location_read_integer(frame, &stored, size, true, length) == ACCESS_OK;
}

bool location_of_data(const struct debug_frame *frame, Dwarf_Die *type,
                      const struct location *object, struct location *data)
{
    Dwarf_Attribute attribute;
    *data = *object;
    if (!dwarf_attr(type, DW_AT_data_location, &attribute))
        return true;
    *data = location_in_memory(0);
    return attribute_number(frame, &attribute, object, &data->address);
}
