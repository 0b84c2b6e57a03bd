#include "support/sketch.h"
#include "support/unit.h"
#include "tree/view/job_map.h"

static struct session *random_job(uint64_t *seed)
{
    struct session *session = session_create();
    const uint32_t hosts = 1 + draw(seed, 1U << draw(seed, 12));
    const uint32_t size = hosts + draw(seed, 3000);
    session_add_sample(session);
    for (uint32_t rank = 0; rank < size; rank++) {
        sketch_rank(session, rank, "main");
        array_last(&session->ranks)->host = session_add_stringf(session, "n%u", draw(seed, hosts));
    }
    return session;
}

TEST(every_rank_has_one_cell_and_every_cell_its_own_place_in_the_box)
{
    uint64_t seed = 1;
    for (int run = 0; run < 100; run++) {
        AUTO_SESSION *session = random_job(&seed);
        struct tree *tree = tree_build(session, &(struct tree_options){0});
        struct job_map map = job_map_build(tree);
        const int width = 68 + (int)draw(&seed, 100), height = 10 + (int)draw(&seed, 30);
        job_map_lay_out(&map, width, height, 1 + (int)draw(&seed, 16));
        uint32_t next = 0;
        int place = -1;
        array_each (cell, &map.cells) {
            assert_int_equal(cell->first, next);
            assert_in_range(cell->x, map.label_width, width - 1);
            assert_in_range(cell->y, 0, height - 1);
            assert_true(cell->end > next && cell->y * width + cell->x > place);
            assert_true(map.hosts_per_cell || cell->end <= job_map_host_at(&map, next)->end);
            place = cell->y * width + cell->x;
            next = cell->end;
        }
        assert_int_equal(next, session->ranks.count);
        job_map_free(&map);
        tree_destroy(tree);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_rank_has_one_cell_and_every_cell_its_own_place_in_the_box),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
