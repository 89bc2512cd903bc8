"""Results as Markdown tables. A table is empty when its part was not run."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

from bench import cases
from bench.goals import (
    Goal,
    all_goals,
    best_peer,
    cast_goals,
    describe_case,
    fastest,
    plain_twin,
    timed,
)
from bench.results import Entry, Part

Column = tuple[str, Callable[[Entry], str]]


def number(value: float | None) -> str:
    """Three significant digits, or all of the whole ones."""
    if value is None:
        return ""
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def mebibytes(count: int) -> str:
    return f"{count / 2**20:,.0f}" if count else ""


def markdown(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in rows]
    if not lines:
        return ""
    return "\n".join([f"| {' | '.join(heads)} |", "|---" * len(heads) + "|", *lines])


def title(entry: Entry) -> str:
    return f"{entry.contender}, {entry.precision.upper()}".removesuffix(", ")


def time_in(unit: str, microseconds: float) -> Column:
    return f"Median, {unit}", lambda entry: number(entry.microseconds / microseconds)


def why_not_timed(entry: Entry) -> str:
    return "not timed" if entry.status == "right" else entry.status


def agreement(entry: Entry) -> str:
    error = "" if entry.error is None else f"{entry.error:.0e}, "
    labels = "" if entry.equal_labels is None else f"{entry.equal_labels:.2%}"
    return (error + labels).removesuffix(", ")


RATE: Column = "Million points/s", lambda entry: number(entry.rate)
SPREAD: Column = "Spread", lambda entry: f"{entry.spread:.0%}" if len(entry.rounds) > 1 else ""
HOST: Column = "Host MiB", lambda entry: mebibytes(entry.host_bytes)
DEVICE: Column = "GPU MiB", lambda entry: mebibytes(entry.device_bytes)
CHECK: Column = "Check", agreement
GPU_COLUMNS: list[Column] = [
    time_in("µs", 1),
    ("p99, µs", lambda entry: number(entry.p99_microseconds)),
    RATE,
    ("Host to host, µs", lambda entry: number(entry.host_microseconds)),
    HOST,
    DEVICE,
]
CPU_COLUMNS: list[Column] = [
    time_in("ms", 1e3),
    ("p99, ms", lambda entry: number(entry.p99_microseconds / 1e3)),
    RATE,
    HOST,
]


def gpu_table_of(case: str) -> str:
    if case == cases.ONE_CLOUD:
        return "one-cloud"
    return "models" if "," in case else "many-clouds"  # Another model's name leads its cases.


def contest_table(part: Part | None, columns: Sequence[Column], only: str = "") -> str:
    if part is None:
        return ""

    def lead(entry: Entry) -> str:
        peer = best_peer(part, entry) if entry.ours else None
        return f"**{number(entry.rate / peer.rate)}**" if peer else ""

    entries = [entry for entry in part.entries if only in ("", gpu_table_of(entry.case))]
    columns = [*columns, SPREAD, CHECK]
    if not all(entry.ours for entry in entries):
        columns.insert(1, ("Times the best peer", lead))
    rows = []
    for entry in entries:
        if entry.timed:
            cells = [cell(entry) for _, cell in columns]
        else:
            cells = [why_not_timed(entry), *[""] * (len(columns) - 2), agreement(entry)]
        rows.append([describe_case(entry), title(entry), *cells])
    return markdown(["Case", "Contender", *(head for head, _ in columns)], rows)


def plans_table(part: Part | None, plain: str, time: Column) -> str:
    if part is None:
        return ""

    def gain(entry: Entry) -> str:
        twin = plain_twin(part, entry, plain)
        return number(entry.rate / twin.rate) if twin else ""

    columns: list[Column] = [
        time,
        (f"Times {plain.upper()}", gain),
        ("Accuracy, %", lambda entry: f"{entry.accuracy:.2f}"),
        ("Search, s", lambda entry: number(entry.search_seconds)),
    ]
    order = [entry.case for entry in part.entries]
    by_case = sorted(part.entries, key=lambda entry: order.index(entry.case))
    return contest_table(replace(part, entries=by_case), columns)


def goals_table(goals: Iterable[Goal]) -> str:
    rows = [
        [
            goal.work,
            f"{number(goal.measured)} {goal.unit}",
            f"{goal.floor:.4g}",
            f"{goal.aim:g}" if goal.aim else "",
            "yes" if goal.met else "**no**",
        ]
        for goal in goals
    ]
    return markdown(["Work", "Measured", "Goal", "Aim", "Goal met"], rows)


def scaling_table(parts: dict[str, Part]) -> str:
    entries = timed(parts, "scaling", contender=cases.POINTMILL)
    if not entries or entries[0].threads != 1:
        return ""
    single, rows = entries[0].rate, []
    for entry in entries:
        row = [describe_case(entry), number(entry.rate), number(entry.rate / single)]
        limit = fastest(timed(parts, "scaling", contender=cases.PROCESSES, threads=entry.threads))
        shares = [number(limit.rate / single), f"{entry.rate / limit.rate:.0%}"] if limit else []
        rows.append(row + (shares or ["", ""]))
    heads = "Times 1 thread", "Independent processes, times 1 thread", "Share of that ceiling"
    return markdown(["Case", RATE[0], *heads], rows)


def losses_table(parts: dict[str, Part]) -> str:
    rows = [
        [goal.work, f"{number(goal.measured)} {goal.unit}", f"the goal of {goal.floor:g}"]
        for goal in all_goals(parts)
        if not goal.met
    ]
    for name, part in parts.items():
        for entry in part.entries:
            work = f"{name}: {describe_case(entry)}, {title(entry)}"
            peer = best_peer(part, entry)
            if entry.status in ("wrong", "failed", "unchecked"):
                rows.append([work, entry.status, "the check"])
            elif entry.ours and entry.timed and peer and peer.rate > entry.rate:
                rows.append([work, f"{number(entry.rate / peer.rate)} times", title(peer)])
    return markdown(["Work", "Measured", "Falls short of"], rows or [["None in this run", "", ""]])


def setting_table(parts: dict[str, Part]) -> str:
    found: dict[str, dict[str, list[str]]] = {}
    for name, part in parts.items():
        for key, value in part.setting.items():
            found.setdefault(key, {}).setdefault(value, []).append(name)
    rows = []
    for key, values in found.items():
        apart = [f"{value} ({', '.join(names)})" for value, names in values.items()]
        rows.append([key, "; ".join(apart if len(values) > 1 else values)])
    times = ", ".join(f"`{name}` {part.seconds:.0f} s" for name, part in parts.items())
    return markdown(["Item", "Value"], [*rows, ["Time taken", times]])


def conversion_row(entry: Entry) -> list[str]:
    def percent(share: float | None) -> str:
        return "" if share is None else f"{100 * share:.2f}"

    found = entry.conversion
    assert found
    verdicts = found.within_budget, found.passes_checker, found.runs
    return [
        entry.case,
        f"{entry.contender} {found.version}".strip(),
        entry.precision.upper(),
        percent(found.lowered),
        percent(found.eight_bits or None),
        "" if entry.error is None else f"{entry.error:.2e}",
        percent(entry.equal_labels),
        *({True: "yes", False: "**no**", None: ""}[each] for each in verdicts),
        number(entry.microseconds / 1e6) if entry.timed else why_not_timed(entry),
        mebibytes(entry.host_bytes),
        number(found.installed_bytes / 1e6),
    ]


def cast_tables(parts: dict[str, Part]) -> dict[str, str]:
    """They stand apart from the others, so that either group can be measured alone."""
    part = parts.get("cast")
    heads = (
        *("Model", "Converter", "Precision", "Lowered, %", "8 bits, %", "Error", "Same top, %"),
        *("In budget", "Checker", "ONNX Runtime", "Median, s", HOST[0], "Installed, MB"),
    )
    return {
        "cast": markdown(heads, map(conversion_row, part.entries if part else [])),
        "cast-goals": goals_table(cast_goals(parts)),
        "cast-setting": setting_table({"cast": part}) if part else "",
    }


def read_tables(parts: dict[str, Part]) -> dict[str, str]:
    return {
        "read": contest_table(parts["read"], [time_in("ms", 1e3), RATE, HOST]),
        "read-setting": setting_table({"read": parts["read"]}),
    }


def memory_tables(parts: dict[str, Part]) -> dict[str, str]:
    return {
        "memory": contest_table(parts["memory"], [time_in("s", 1e6), RATE, HOST, DEVICE]),
        "memory-setting": setting_table({"memory": parts["memory"]}),
    }


def python_tables(parts: dict[str, Part]) -> dict[str, str]:
    part = parts["python"]

    def added(entry: Entry) -> str:
        base = next(each for each in part.entries if each.contender == cases.FROM_CPP)
        return (
            f"{entry.microseconds - base.microseconds:.1f}"
            if base.timed and entry is not base
            else ""
        )

    return {
        "python": contest_table(part, [time_in("µs", 1), ("Added, µs", added)]),
        "python-setting": setting_table({"python": part}),
    }


def segment_tables(parts: dict[str, Part]) -> dict[str, str]:
    entries = [entry for entry in parts["segments"].entries if entry.timed]
    copies = {each.case.split(",")[0]: each.rate for each in entries if cases.COPY in each.case}
    rows = [
        [
            each.case,
            number(each.microseconds),
            number(each.rate / 1e3),
            f"{each.rate / copies[each.case.split(',')[0]]:.0%}",
        ]
        for each in entries
    ]
    return {
        "segments": markdown(["Case", "Median, µs", "GB/s", "Of a copy's"], rows),
        "segments-setting": setting_table({"segments": parts["segments"]}),
    }


def graph_tables(name: str, parts: dict[str, Part], more: Sequence[Column] = ()) -> dict[str, str]:
    return {
        name: contest_table(parts[name], [time_in("ms", 1e3), RATE, *more]),
        f"{name}-setting": setting_table({name: parts[name]}),
    }


APART: dict[str, Callable[[dict[str, Part]], dict[str, str]]] = {
    "gpu-graphs": partial(graph_tables, "gpu-graphs"),
    "cpu-graphs": partial(graph_tables, "cpu-graphs"),
    "gpu-voxels": partial(graph_tables, "gpu-voxels", more=[DEVICE]),
    "cpu-voxels": partial(graph_tables, "cpu-voxels", more=[HOST]),
    "cast": cast_tables,
    "read": read_tables,
    "memory": memory_tables,
    "python": python_tables,
    "segments": segment_tables,
}


def speed_tables(parts: dict[str, Part]) -> dict[str, str]:
    parts = {name: part for name, part in parts.items() if name not in APART}
    gpu, whole = parts.get("gpu"), [time_in("s", 1e6), HOST, DEVICE]
    return {
        "setting": setting_table(parts),
        **{
            name: contest_table(gpu, GPU_COLUMNS, name)
            for name in ("one-cloud", "many-clouds", "models")
        },
        "label": contest_table(parts.get("label"), [*whole[:1], RATE, *whole[1:]]),
        "first-run": contest_table(parts.get("first-run"), whole),
        "cpu": contest_table(parts.get("cpu"), CPU_COLUMNS),
        "scaling": scaling_table(parts),
        "gpu-plans": plans_table(parts.get("gpu-plans"), "fp16", time_in("µs", 1)),
        "cpu-plans": plans_table(parts.get("cpu-plans"), "fp32", time_in("ms", 1e3)),
        "goals": goals_table(all_goals(parts)),
        "losses": losses_table(parts),
    }


def all_tables(parts: dict[str, Part]) -> dict[str, str]:
    """Those of each group that has a part."""
    tables = speed_tables(parts) if set(parts) - set(APART) else {}
    for name in APART.keys() & parts:
        tables |= APART[name](parts)
    return tables
