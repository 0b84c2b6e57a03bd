"""The table of figures and targets, in Markdown."""

from dataclasses import dataclass
from typing import Optional, Sequence

from .timing import Series


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


@dataclass(frozen=True)
class Figure:
    name: str
    series: Series
    unit: str
    at_least: Optional[float]
    at_most: Optional[float]

    @property
    def met(self) -> bool:
        value = self.series.median
        return ((self.at_least is None or value >= self.at_least)
                and (self.at_most is None or value <= self.at_most))

    def cells(self) -> list[str]:
        values = self.series.values
        spread = f"{number(min(values))} to {number(max(values))}, {len(values)} runs"
        bounds = {"at least": self.at_least, "at most": self.at_most}
        target = ", ".join(f"{word} {number(bound)}" for word, bound in bounds.items()
                           if bound is not None)
        return [self.name, f"{number(self.series.median)} {self.unit}".strip(),
                spread if len(values) > 1 else "", target,
                "" if not target else "yes" if self.met else "NO"]


def render(figures: Sequence[Figure]) -> str:
    return markdown(["Figure", "Median", "Spread", "Target", "Met"],
                    [each.cells() for each in figures])


def markdown(headings: list[str], body: Sequence[list[str]]) -> str:
    rows = [headings, *body]
    widths = [max(map(len, column)) for column in zip(*rows)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows)
