/* Red Hat and Fedora strip their programs, but keep the functions' names in .gnu_debugdata: a small
 * ELF file, compressed with xz. */
#include "base/memory.h"
#include "symbols/object_private.h"

#include <dlfcn.h>
#include <pthread.h>

enum { LARGEST_IMAGE = 256 << 20, FIRST_GUESS = 8, XZ_DONE = 0, XZ_OUT_OF_ROOM = 10 };

/* liblzma's lzma_stream_buffer_decode. */
typedef int xz_decoder(uint64_t *memory_limit, uint32_t flags, const void *allocator,
                       const uint8_t *in, size_t *in_at, size_t in_size, uint8_t *out,
                       size_t *out_at, size_t out_size);
static xz_decoder *decode;

/* libdw has loaded it as a rule. A host without it loses only these names. */
static void load_decoder(void)
{
    void *library = dlopen("liblzma.so.5", RTLD_LAZY | RTLD_LOCAL);
    if (library)
        decode = (xz_decoder *)dlsym(library, "lzma_stream_buffer_decode");
}

struct object *object_open_mini_debug(struct object *object)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    uint64_t offset;
    size_t size = 0;
    const unsigned char *packed = object_section(object, ".gnu_debugdata", &offset, &size);
    if (!packed || !size || pthread_once(&once, load_decoder) != 0 || !decode)
        return NULL;
    int status = XZ_OUT_OF_ROOM;
    for (size_t room = size * FIRST_GUESS; status == XZ_OUT_OF_ROOM && room <= LARGEST_IMAGE;
         room *= 2) {
        AUTO_FREE uint8_t *image = xmalloc(room);
        uint64_t memory_limit = LARGEST_IMAGE;
        size_t read = 0, written = 0;
        status = decode(&memory_limit, 0, NULL, packed, &read, size, image, &written, room);
        if (status == XZ_DONE)
            return object_open_image(image, written, object_path(object), NULL);
    }
    return NULL;
}
