#include "base/buffer.h"
#include "support/unit.h"
#include "watchdog/run.h"

#include <string.h>

static void check_rewriting(const char *line, const char *expected)
{
    AUTO_FREE char *copy = xstrdup(line);
    char *command[16] = {0}, *rest = copy;
    for (size_t i = 0; rest; i++)
        command[i] = strsep(&rest, " ");
    struct launch launch = launch_prepare(command, "/r.so", NULL);
    AUTO_BUFFER text = {0};
    array_each (setting, &launch.settings)
        buffer_printf(&text, "%s ", *setting);
    array_each (word, &launch.words)
        buffer_printf(&text, "%s%s", *word, word[1] ? " " : "");
    assert_string_equal(text.data, expected);
    launch_free(&launch);
}

TEST(the_users_own_libraries_stay_however_they_are_given)
{
    static const char *const cases[][2] = {
        {"mpiexec.hydra -genv LD_PRELOAD a.so app",
         "mpiexec.hydra -genv LD_PRELOAD /r.so:a.so app"},
        {"env LD_PRELOAD=a.so srun app", "env LD_PRELOAD=/r.so:a.so srun app"},
        {"srun --export=ALL,LD_PRELOAD=a.so app", "srun --export=ALL,LD_PRELOAD=/r.so:a.so app"},
        {"srun --export=NONE app", "srun --export=LD_PRELOAD app"},
        {"srun --export PATH,HOME app", "srun --export PATH,HOME,LD_PRELOAD app"},
        {"hydra -genvlist PATH app", "hydra -genvlist PATH,LD_PRELOAD app"},
        {"hydra -genvnone app", "hydra -genvnone -genv LD_PRELOAD /r.so app"},
        {"app --export=NONE MY_LD_PRELOAD=a :", "app --export=NONE MY_LD_PRELOAD=a :"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *expected = xasprintf("LD_PRELOAD=/r.so %s", cases[i][1]);
        check_rewriting(cases[i][0], expected);
    }
}

TEST(lists_in_the_environment_gain_the_variable)
{
    setenv("LD_PRELOAD", "a.so", 1);
    setenv("OMPI_MCA_mca_base_env_list", "A=1", 1);
    setenv("SLURM_EXPORT_ENV", "NONE", 1);
    check_rewriting("app", "LD_PRELOAD=/r.so:a.so OMPI_MCA_mca_base_env_list=A=1;LD_PRELOAD "
                           "SLURM_EXPORT_ENV=LD_PRELOAD app");
}

int main(void)
{
    unsetenv("LD_PRELOAD");
    unsetenv("OMPI_MCA_mca_base_env_list");
    unsetenv("SLURM_EXPORT_ENV");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_users_own_libraries_stay_however_they_are_given),
        cmocka_unit_test(lists_in_the_environment_gain_the_variable),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
