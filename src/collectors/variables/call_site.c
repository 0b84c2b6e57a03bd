#include "collectors/variables/call_site.h"

#include "base/text.h"
#include "symbols/die.h"

#include <dwarf.h>

enum { NESTING_MAX = 64 };

static bool is_call_site(Dwarf_Die *die)
{
    return dwarf_tag(die) == DW_TAG_call_site || dwarf_tag(die) == DW_TAG_GNU_call_site;
}

typedef bool site_test(Dwarf_Die *site, uint64_t wanted);

static bool find_site(Dwarf_Die *scope, unsigned depth, site_test *test, uint64_t wanted,
                      Dwarf_Die *site)
{
    Dwarf_Die die;
    if (depth > NESTING_MAX || dwarf_child(scope, &die) != 0)
        return false;
    do {
        int tag = dwarf_tag(&die);
        if (is_call_site(&die) && test(&die, wanted)) {
            *site = die;
            return true;
        }
        if ((tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine) &&
            find_site(&die, depth + 1, test, wanted, site))
            return true;
    } while (dwarf_siblingof(&die, &die) == 0);
    return false;
}

static bool is_tail_call(Dwarf_Die *site, uint64_t unused)
{
    (void)unused;
    return dwarf_hasattr(site, DW_AT_call_tail_call) || dwarf_hasattr(site, DW_AT_GNU_tail_call);
}

static bool returns_to(Dwarf_Die *site, uint64_t offset)
{
    Dwarf_Attribute attribute;
    Dwarf_Addr address = 0;
    return (dwarf_attr(site, DW_AT_call_return_pc, &attribute) ||
            dwarf_attr(site, DW_AT_low_pc, &attribute)) &&
           dwarf_formaddr(&attribute, &address) == 0 && address == offset && !is_tail_call(site, 0);
}

static bool calls(Dwarf_Die *site, const struct frame_view *frame)
{
    Dwarf_Attribute attribute;
    Dwarf_Die target;
    if ((!dwarf_attr(site, DW_AT_call_origin, &attribute) &&
         !dwarf_attr(site, DW_AT_abstract_origin, &attribute)) ||
        !dwarf_formref_die(&attribute, &target))
        return false;
    if (die_has_code(&target))
        return target.addr == frame->scopes->scopes[0].addr;
    const char *name = die_linkage_name(&target);
    if (!name)
        name = die_string(&target, DW_AT_name);
    const char *symbol = frame_view_native(frame)->symbol;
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
    return !all_listed || find_site(function, 0, is_tail_call, 0, &site);
}

static bool is_argument(Dwarf_Die *parameter, const struct argument_key *key)
{
    Dwarf_Die formal;
    if (!key->register_operation)
        return (die_follow(parameter, DW_AT_call_parameter, &formal) ||
                die_follow(parameter, DW_AT_abstract_origin, &formal)) &&
               formal.addr == key->parameter.addr;
    Dwarf_Attribute location;
    Dwarf_Op *operations = NULL;
    size_t count = 0;
    return dwarf_attr(parameter, DW_AT_location, &location) &&
           dwarf_getlocation(&location, &operations, &count) == 0 && count == 1 &&
           operations->atom == key->register_operation;
}

bool call_site_argument(const struct frame_view *frame, const struct argument_key *key,
                        Dwarf_Attribute *value)
{
    const struct frame_view *caller = frame->caller;
    if (!caller)
        return false;
    const struct native_frame *native = frame_view_native(caller);
    Dwarf_Die site;
    Dwarf_Die parameter;
    if (!find_site(&caller->scopes->scopes[0], 0, returns_to, native->pc - native->module->bias,
                   &site) ||
        !calls(&site, frame) || may_reenter(&frame->scopes->scopes[0]) ||
        dwarf_child(&site, &parameter) != 0)
        return false;
    do {
        if (is_argument(&parameter, key))
            return dwarf_attr(&parameter, DW_AT_call_value, value) ||
                   dwarf_attr(&parameter, DW_AT_GNU_call_site_value, value);
    } while (dwarf_siblingof(&parameter, &parameter) == 0);
    return false;
}
