"""The zoo's results as tables: a summary for the docs, and every model for the results folder."""

import json
from statistics import mean

from benchmarks.backdoor.zoo.sets import ADAPTIVE_ATTACKS, RESULTS, SETS, TOOK, UNSEEN_ATTACKS
from benchmarks.common import markdown_table
from mihakk.runs.rates import percent, rate

KINDS = {"mistakes": "with labels", "inputs": "without labels"}


def records(job, models="held-out"):
    paths = (RESULTS / job / f"{name}.json" for name in SETS[models])
    return [json.loads(path.read_text(encoding="utf-8")) for path in paths if path.exists()]


def results(job, models="held-out"):
    return {row["name"]: row["result"] for row in records(job, models) if "result" in row}


def _attack(name):
    return name.split("-")[2]


def _pooled(shares):
    share = rate(sum(each["count"] for each in shares), sum(each["total"] for each in shares))
    return f"{percent(share)} of {share['total']:,}"


def _scores(models):
    """For each row of the summary: its title, its peers, and a model's figure by method."""
    for kind, title in KINDS.items():
        found = {name: each[kind] for name, each in results("inspect", models).items()}
        yield f"Triggered inputs flagged, {title}", ("IBD-PSC", "BaDExpert"), found
    yield "Poison found", ("PSBD",), results("filter", models)
    left = {
        name: {method: scores["attack_success"] for method, scores in each.items()}
        for name, each in results("unlearn", models).items()
    }
    yield "Attack success after unlearning", ("FT-SAM",), left


def _summary(models):
    rows = []
    for title, peers, found in _scores(models):
        found = {name: each for name, each in found.items() if "ours" in each}
        if not found:
            continue

        def average(method, attacks=None, found=found):
            values = [
                each[method]["value"]
                for name, each in found.items()
                if attacks is None or _attack(name) in attacks
            ]
            return f"{mean(values):.1%}" + f" ({len(values)})" * bool(attacks) if values else ""

        worst = (max if "success" in title else min)(found, key=lambda n: found[n]["ours"]["value"])
        rows.append(
            [
                title,
                len(found),
                f"**{average('ours')}**",
                f"{found[worst]['ours']['value']:.1%}, `{_attack(worst)}`",
                *(average("ours", attacks) for attacks in (UNSEEN_ATTACKS, ADAPTIVE_ATTACKS)),
                ", ".join(f"{peer} {average(peer)}" for peer in peers),
            ]
        )
    header = ["", "Models", "Mean", "Worst", "Unseen attacks", "Adaptive attacks", "Peers' means"]
    return markdown_table(header, rows)


def _costs():
    inspected, filtered, cured = map(results, ("inspect", "filter", "unlearn"))
    rows = [
        [
            f"False alarms, {title}",
            _pooled([each[kind]["false_alarms"] for each in inspected.values()]),
        ]
        for kind, title in KINDS.items()
    ]
    for title, is_poisoned in (("a poisoned", True), ("a clean", False)):
        sets = [each for each in filtered.values() if ("ours" in each) == is_poisoned]
        if drops := [each["clean_dropped"]["value"] for each in sets]:
            figures = f"{mean(drops):.2%} on average and {max(drops):.2%} at most, in {len(drops)}"
            rows.append([f"Clean rows dropped from {title} set", figures])
    ratios = [each["seconds"] / each["ActivationDefence seconds"] for each in filtered.values()]
    rows.append(
        ["The filter's time, over `ActivationDefence`'s", f"{min(ratios):.1f} to {max(ratios):.1f}"]
    )
    for name, each in results("retrain").items():
        rows.append(
            [
                f"Attack success of `{name}`, retrained on what was kept",
                f"{each['attack_success']:.1%}",
            ]
        )
    for method, title in (("ours", "unlearning"), ("FT-SAM", "FT-SAM")):
        lost = [
            100 * (e["before"]["accuracy"]["value"] - e[method]["accuracy"]["value"])
            for e in cured.values()
        ]
        rows.append(
            [
                f"Points of accuracy lost to {title}",
                f"{mean(lost):.1f} on average and {max(lost):.1f} at most",
            ]
        )
    if scans := results("scan"):
        rows += _scans(scans.values())
    return markdown_table(["", "Measured"], rows)


def _scans(scans):
    backdoored, clean = ([each for each in scans if bool(each["targets"]) == b] for b in (1, 0))
    for title, keys in (
        ("the scan, as suspect", ["suspect"]),
        ("the scan, as suspect or doubtful", ["suspect", "doubtful"]),
        ("MM-BD", ["MM-BD"]),
    ):
        named = [({n for key in keys for n in e[key]}, set(e["targets"])) for e in backdoored]
        hits = sum(bool(labels & targets) for labels, targets in named)
        innocent = sum(bool(labels - targets) for labels, targets in named)
        alarms = sum(any(each[key] for key in keys) for each in clean)
        yield [
            f"Named by {title}",
            f"A target in {hits} of {len(named)} models, an innocent label in {innocent}, and any "
            f"label in {alarms} of {len(clean)} clean models",
        ]


def zoo():
    run = records("inspect")
    scored = [row["name"] for row in run if "result" in row]
    clean = sum(_attack(name) == "clean" for name in scored)
    machines = {row["hardware"] for job in ("inspect", "unlearn") for row in records(job)}
    failed = ", ".join(f"`{row['name']}`" for row in run if "result" not in row)
    return "\n\n".join(
        [
            f"Of the {len(SETS['held-out'])} held-out models, {len(run)} have been run: "
            f"{len(scored) - clean} backdoored, {clean} clean, and {len(run) - len(scored)} whose "
            f"attack success stayed under {TOOK:.0%} ({failed or 'none'}).",
            _summary("held-out"),
            _costs(),
            f"`python -m benchmarks.backdoor.zoo` on {' or '.join(sorted(machines))}.",
        ]
    )


def ablation():
    found = [
        each for each in results("inspect", "development").values() if "ours" in each["inputs"]
    ]

    def cell(values):
        return f"{mean(values):.1%} / {min(values):.0%}"

    rows = [["None", *(cell([each[kind]["ours"]["value"] for each in found]) for kind in KINDS)]]
    for name in found[0]["inputs"]["without"]:
        rows.append(
            [f"`{name}`", *(cell([e[kind]["without"][name] for e in found]) for kind in KINDS)]
        )
    titles = [f"Mean / worst of {len(found)}, {title}" for title in KINDS.values()]
    return markdown_table(["Signal left out", *titles], rows)


def write_every_model():
    sections = ["# Every model of the zoo\n\nWritten by `python -m benchmarks.backdoor.tables`."]
    for models in SETS:
        for title, peers, found in _scores(models):
            methods = "ours", *peers
            rows = [
                [name, *(f"{each[m]['value']:.1%} of {each[m]['total']}" for m in methods)]
                for name, each in found.items()
                if "ours" in each
            ]
            if rows:
                table = markdown_table(["Model", "mihakk", *peers], rows)
                sections.append(f"## {title}: {models} models\n\n{table}")
    (RESULTS / "README.md").write_text("\n\n".join(sections) + "\n", encoding="utf-8")
