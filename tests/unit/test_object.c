#include "support/unit.h"

#include "base/error.h"
#include "base/memory.h"
#include "symbols/object.h"

#include <dlfcn.h>
#include <elf.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

static struct object *open_libc(uint64_t *bias)
{
    struct link_map *libc = dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD);
    assert_non_null(libc);
    *bias = libc->l_addr;
    struct object *object = object_open_path(libc->l_name, NULL);
    assert_non_null(object);
    return object;
}

TEST(exports_are_where_the_loader_finds_them)
{
    uint64_t bias = 0;
    struct object *object = open_libc(&bias);
    void *libc = dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD);
    static const char *const names[] = {"poll", "getpid", "qsort", "sched_yield"};
    struct object_symbol symbol;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        assert_true(object_symbol_exported(object, names[i], &symbol));
        assert_int_equal(bias + symbol.start, (uintptr_t)dlsym(libc, names[i]));
        assert_true(object_symbol_at(object, symbol.start + symbol.size - 1, &symbol));
        assert_string_equal(symbol.name, names[i]);
    }
    assert_false(object_symbol_find(object, "no_such_function", &symbol));
    assert_true(object_needs(object, "ld-"));
    object_close(object);
}

TEST(scanning_and_searching_agree_and_never_name_a_neighbour)
{
    uint64_t bias = 0;
    struct object *sorted = open_libc(&bias);
    struct object_symbol a;
    struct object_symbol b;
    uint64_t seed = 1;
    for (int i = 0; i < 1000; i++)
        object_symbol_at(sorted, 0, &a);
    int found = 0;
    for (int i = 0; i < 200; i++) {
        struct object *fresh = open_libc(&bias);
        uint64_t offset = draw(&seed, (uint32_t)object_size(fresh));
        bool named = object_symbol_at(fresh, offset, &a);
        assert_int_equal(named, object_symbol_at(sorted, offset, &b));
        if (named) {
            assert_string_equal(a.name, b.name);
            assert_in_range(offset, a.start, a.start + a.size - (a.size > 0));
            found++;
        }
        object_close(fresh);
    }
    assert_in_range(found, 10, 190);
    object_close(sorted);
}

static unsigned char *copy_vdso(size_t *size)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR); /* NOLINT */
    *size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    return xmemdup(header, *size);
}

static bool finds_clock(const unsigned char *bytes, size_t size)
{
    struct object *object = object_open_image(bytes, size, "[vdso]", NULL);
    if (!object)
        return false;
    struct object_symbol symbol;
    uint64_t bias = 0;
    object_build_id(object);
    object_needs(object, "libc");
    object_has_section(object_debug_file(object), ".debug_info");
    bool found = object_load_bias(object, 1 << 20, 0, true, &bias) &&
                 object_symbol_find(object, "__vdso_clock_gettime", &symbol) &&
                 object_symbol_at(object, symbol.start, &symbol);
    object_close(object);
    return found;
}

TEST(a_damaged_image_is_read_within_its_bounds)
{
    size_t size = 0;
    AUTO_FREE unsigned char *bytes = copy_vdso(&size);
    assert_true(finds_clock(bytes, size));
    uint64_t seed = 1;
    int survivors = 0;
    for (int round = 0; round < 3000; round++) {
        AUTO_FREE unsigned char *damaged = xmemdup(bytes, size);
        for (int i = 0; i < 12; i++)
            damaged[draw(&seed, (uint32_t)size)] = (unsigned char)draw(&seed, 256);
        survivors += finds_clock(damaged, round % 4 ? size : draw(&seed, (uint32_t)size));
    }
    assert_in_range(survivors, 1, 2999);
}

TEST(what_is_not_a_program_is_refused)
{
    struct error err;
    assert_null(object_open_path("/", &err));
    assert_string_equal(err.message, "/ is not a regular file");
    assert_null(object_open_image("#!/bin/sh\n", 10, "job.sh", &err));
    assert_string_equal(err.message, "job.sh is not a 64-bit ELF file");
}

TEST(a_file_that_is_overwritten_is_no_longer_intact)
{
    size_t size = 0;
    AUTO_FREE unsigned char *bytes = copy_vdso(&size);
    char path[] = "/tmp/ranktree-object-XXXXXX";
    int fd = mkstemp(path);
    assert_int_equal(write(fd, bytes, size), size);
    struct object *object = object_open_path(path, NULL);
    assert_true(object_is_intact(object));
    assert_int_equal(ftruncate(fd, 0), 0);
    assert_false(object_is_intact(object));
    object_close(object);
    close(fd);
    unlink(path);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(exports_are_where_the_loader_finds_them),
        cmocka_unit_test(scanning_and_searching_agree_and_never_name_a_neighbour),
        cmocka_unit_test(a_damaged_image_is_read_within_its_bounds),
        cmocka_unit_test(what_is_not_a_program_is_refused),
        cmocka_unit_test(a_file_that_is_overwritten_is_no_longer_intact),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
