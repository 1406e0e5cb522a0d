"""Results: the command's JSON, with its keys as attributes, and its report as the printed form.

The classes declare the keys that scripts can rely on; a result holds every key of the JSON.
"""

import html
import json
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar

from numpy.typing import NDArray

if TYPE_CHECKING:
    from flopcast._native import Forms


class Record(dict[str, Any]):
    """A dictionary whose keys are also attributes."""

    _parts: ClassVar[Mapping[str, type["Record"]]] = {}

    def __init__(self, data: Mapping[str, Any]) -> None:
        super().__init__(
            (key, _typed(value, self._parts.get(key, Record))) for key, value in data.items()
        )

    def __getattr__(self, key: str) -> Any:
        if key not in self:
            raise AttributeError(f"{type(self).__name__} has no '{key}'; it has {', '.join(self)}")
        return self[key]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]


def _typed(value: Any, kind: type[Record]) -> Any:
    if isinstance(value, list):
        return [_typed(item, kind) for item in value]
    return kind(value) if isinstance(value, dict) else value


def _columns(record: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _columns(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


class Result(Record):
    """The whole answer of one command."""

    def __init__(self, forms: "Forms") -> None:
        super().__init__(json.loads(forms["json"]))
        self._forms = forms

    @property
    def failed_check(self) -> bool:
        """Whether the result reports a miss, for which the command exits with status 3."""
        return self._forms["failed_check"]

    def to_records(self, key: str | None = None) -> list[dict[str, Any]]:
        """Flat rows for `pandas.DataFrame`: those of the CSV, or of the list under `key`."""
        key = key or self._forms["records"]
        return [dict(_columns(record)) for record in (self[key] if key else [self])]

    def to_json(self) -> str:
        return json.dumps(self, indent=2, ensure_ascii=False)

    def to_csv(self) -> str:
        return self._forms["csv"]

    def __repr__(self) -> str:
        return self._forms["text"].rstrip()

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"


class Rejection(Record):
    chip: str
    reason: str


class TrainingPlan(Record):
    chip: str
    chips: int
    step_time_s: float
    duration_s: float
    cost_usd: float | None
    energy_kwh: float | None


class Training(Result):
    _parts: ClassVar = {"plans": TrainingPlan, "rejected": Rejection}
    verdict: Any
    plans: list[TrainingPlan]
    rejected: list[Rejection]


class ServingPlan(Record):
    chip: str
    chips: int
    output_tokens_per_s: float
    ttft_ms: float
    tpot_ms: float
    usd_per_million_tokens: float | None


class Serving(Result):
    _parts: ClassVar = {"plans": ServingPlan, "rejected": Rejection}
    verdict: Any
    plans: list[ServingPlan]
    rejected: list[Rejection]


class Inspection(Result):
    parameters: int
    active_parameters: int
    kv_bytes_per_token: int


class Profile(Result):
    time_s: float
    matmul_flops: int
    peak_memory_bytes: int
    kernels: Any


class Run(Result):
    outputs: list[NDArray[Any]]
    formats: list[Record]
    recommended: str | None


class ArrayReport(Result):
    layers: list[Record]
    compute_cycles: int


class Decision(Result):
    verdict: Any
    options: list[Record]
