"""Seeded C functions that pass their arguments, and values made of them, to probe().

programs/aarch64/code_check.c runs them. It needs no right answers, since it sees the values."""

import random

ARGUMENTS = 12

HEAD = """#include <alloca.h>
#include <stdlib.h>
long probe(), lend(void *);
extern int shared[16];
static int counter, table[16];
static struct { int first; long second; int *third; } record = {1, 2, table};
void keep_statics(void) { lend(&counter), lend(table), lend(&record); }
"""


class Function:
    def __init__(self, chance: random.Random) -> None:
        self.chance = chance
        self.types = [chance.choice(["int", "int", "long"]) for _ in range(ARGUMENTS)]

    def variable(self) -> str:
        return self.chance.choice([f"a{self.chance.randrange(ARGUMENTS)}"] * 3 + ["u", "v"])

    def value(self) -> str:
        pick, a, b = self.chance.choice, self.variable(), self.variable()
        number = pick(["0", "1", "-1", "7", "4100", "0x4c000405", "0x44000000", "-70000",
                       "0x00ff00ff", "0x123456789abcL", "0x5555555555555555L"])
        return pick([a] * 6 + [number] * 6 + [
            f"{a} + {number}", f"{a} - {b}", f"{a} + {b} * 4", f"{a} ^ {number}", f"{a} & {number}",
            f"{a} | {number}", f"{a} ^ {b}", f"{a} & {b}", f"-{a}", f"{a} * 8", f"{a} >> 3",
            f"(long)(int){a}", f"(long)(unsigned){a} * 4", f"(char){a}", f"(short){a} + {b}",
            f"{a} > {b} ? {a} : {number}", f"{a} % 5", f"(int)({a} % 99 * 0.5)", "counter",
            "&counter", f"table[{a} & 15]", f"&table[{a} & 15]", "shared[3]", "shared",
            "record.second", "record.third[2]", "local", f"local[{a} & 3]", "local + 2"])

    def call(self) -> str:
        count = self.chance.choice([3, 7, 8, 12, 13])
        return f"sum += probe({', '.join(self.value() for _ in range(count))});"

    def switch(self, depth: int) -> str:
        """Cases that fall into a call are what a missed table gets wrong."""
        def case() -> str:
            rest = self.chance.choice([self.call(), self.statement(depth + 2)])
            return rest + self.chance.choice([" break;", f" u = {self.value()};"])
        count = self.chance.choice([8, 13, 16])
        cases = "\n".join(f"case {number}: {case()}" for number in range(count))
        index = f"(lend(0) + {self.variable()}) & {self.chance.choice([15, 31])}"
        return f"switch ({index}) {{\n{cases} }}"

    def statement(self, depth: int) -> str:
        kind = self.chance.randrange(11 if depth < 2 else 7)
        if kind < 3:
            return self.call()
        if kind < 5:
            return f"{self.variable()} = {self.value()};"
        if kind == 5:
            places = ["counter", "table[2]", "local[1]", "record.second", "shared[3]"]
            return f"{self.chance.choice(places)} = {self.value()};"
        if kind == 6:
            return self.chance.choice([
                f"__atomic_fetch_add(&counter, {self.variable()}, __ATOMIC_SEQ_CST);",
                f"for (int i = 0; i < 16; i++) shared[i] += {self.variable()};",
                "if (lend(0) < 0) abort();", f"if (lend(0) % 16 == 0) return {self.value()};"])
        if kind == 7:
            return f"if ({self.variable()} & 4) {self.block(depth)} else {self.block(depth)}"
        if kind == 8:
            return f"for (int i = lend(0) % 4; i > 0; i--) {self.block(depth)}"
        return self.switch(depth) if kind == 9 else self.block(depth)

    def block(self, depth: int) -> str:
        count = self.chance.randint(1, 3) if depth >= 0 else 4
        return "{\n" + "\n".join(self.statement(depth + 1) for _ in range(count)) + " }"

    def text(self, name: str) -> str:
        parameters = ", ".join(f"{kind} a{i}" for i, kind in enumerate(self.types))
        local = self.chance.choice(["local[4]"] * 4 + [
            "local[200]", "local[3000]", "local[40000]", "*local = alloca(16 + (a0 & 48))"])
        return (f"long {name}({parameters}) {{\nlong sum = 0, v = 3; int u = 5, {local};\n"
                f"lend(local);\n{self.block(-1)}\n{self.call()}\nreturn sum + 1; }}\n")


def generate(seed: int, count: int) -> str:
    """subject0 and so on."""
    chance = random.Random(seed)
    return HEAD + "".join(Function(chance).text(f"subject{i}") for i in range(count))
