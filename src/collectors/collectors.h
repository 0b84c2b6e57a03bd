/* Every kind of evidence that ranktree gathers besides native stacks; see sampler/collector.h. */
#pragma once

extern const struct collector variables_collector;
extern const struct collector answers_collector;
extern const struct collector counters_collector;
extern const struct collector python_collector;
extern const struct collector waits_collector;
extern const struct collector children_collector;
extern const struct collector mpi_collector;
extern const struct collector c10d_collector;
extern const struct collector life_collector;
extern const struct collector network_collector;
extern const struct collector recorder_collector;

/* Ends with NULL. For sampler_create and cores_read. */
extern const struct collector *const all_collectors[];
