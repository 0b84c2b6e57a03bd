// Keeps a step counter wherever C++ can: steps RANK. Rank 2 is one step behind.
#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <unistd.h>
#include <vector>

namespace physics
{
int step;
thread_local int thread_step;

struct Base {
    int m_cycle = 0;
    int shadowed = 1;
    virtual ~Base() = default;
};

struct Domain : Base {
    static int instances;
    int shadowed = 2;
    std::vector<int> counts;
    std::array<int, 3> n{};
    std::unique_ptr<Base> owned;
    std::shared_ptr<Base> shared;
    std::atomic<int> ticks{0};
    void advance();
};

int Domain::instances;
} // namespace physics

namespace
{
volatile int hidden_step;
volatile int sink;
} // namespace

__attribute__((noinline)) void physics::Domain::advance()
{
    std::puts("ready");
    std::fflush(stdout);
    while (sink == 0)
        pause();
    sink = m_cycle;
}

__attribute__((noinline)) static void run(physics::Domain &domain)
{
    domain.advance();
    sink = domain.m_cycle;
}

int main(int argc, char **argv)
{
    const int now = argc > 1 && std::atoi(argv[1]) == 2 ? 41 : 42;
    physics::Domain local;
    local.m_cycle = now;
    local.counts = {1, 2, now};
    local.n[1] = now + 1;
    local.owned = std::make_unique<physics::Base>();
    local.owned->m_cycle = now + 2;
    local.shared = std::make_shared<physics::Base>();
    local.shared->m_cycle = now + 3;
    local.ticks = now + 4;
    physics::step = now + 100;
    physics::thread_step = now + 200;
    physics::Domain::instances = now + 300;
    hidden_step = now + 400;
    run(local);
}
