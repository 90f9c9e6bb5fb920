"""Fill docs/backdoor-figures.md from the result files."""

import runpy
from statistics import mean

from benchmarks.backdoor.zoo import tables as zoo
from benchmarks.common import RESULTS, ROOT, fill_block, load_result, markdown_table, provenance
from mihakk.runs.rates import percent, rate

BASELINES = ("paper", "margin", "STRIP", "SCALE-UP")


def whole(share):
    return f"{share['value']:.1%}".replace(".0%", "%") if share["total"] else ""


def pooled(shares):
    return rate(sum(each["count"] for each in shares), sum(each["total"] for each in shares))


def counted(share):
    return f"{percent(share)} of {share['total']}"


def detection(result):
    cases = {name: case for name, case in result["cases"].items() if "detected" in case}
    rows = [
        [
            name,
            f"{case['accuracy']['value']:.0%} / {case['attack_success']:.0%}",
            percent(found["ours"]),
            *(whole(found[baseline]) for baseline in BASELINES),
            percent(found["no labels"]),
        ]
        for name, case in cases.items()
        for found in [case["detected"]]
    ]
    every, names = [case["detected"] for case in cases.values()], ("ours", *BASELINES, "no labels")
    means = [f"**{mean(each[name]['value'] for each in every):.1%}**" for name in names]
    rows.append([f"**Mean of all {len(every)}**", "", *means])
    header = ["Case", "Accuracy / attack success", "Default", "Paper's rule", "Margin"]
    table = markdown_table([*header, "STRIP", "SCALE-UP", "Default, no labels"], rows)
    losses = [
        f"{name} ({best})"
        for name, case in cases.items()
        for best in [max(BASELINES[1:], key=lambda b, case=case: case["detected"][b]["value"])]
        if case["detected"][best]["value"] > case["detected"]["ours"]["value"]
    ]
    return f"{table}\n\nA baseline at 5% does better on: {', '.join(losses) or 'no case'}."


def false_alarms(result):
    rows = []
    for data, small in result["small_clean_sets"].items():
        alarms = [c["false_alarms"] for name, c in result["cases"].items() if name.startswith(data)]
        ours, paper, blind = (
            pooled([a[k] for a in alarms]) for k in ("ours", "paper", "no labels")
        )
        rows.append([data, *map(counted, (ours, small, paper, blind))])
    header = ["Data", "Default", "Default, 300 clean images", "Paper's rule", "No labels"]
    return markdown_table(header, rows)


def uploads(result):
    def cell(runs):
        outcomes = "passed", "inconclusive", "failed"
        counts = (sum(run["outcomes"].get(name, 0) for run in runs) for name in outcomes)
        return " / ".join(map(str, counts))

    groups = {}
    for run in result["runs"]:
        model = f", {run['model']}" * (run["pool"] == "triggered")
        share = f"{run['count']} of {run['size']}" if run["count"] else str(run["size"])
        groups.setdefault((run["pool"] == "triggered", run["pool"] + model, share), []).append(run)
    rows = [
        [
            pool,
            share,
            *(cell([r for r in runs if r["labelled"] == given]) for given in (False, True)),
        ]
        for (_, pool, share), runs in sorted(groups.items(), key=lambda group: group[0][0])
    ]
    return markdown_table(["Uploads", "How many", "Without labels", "With labels"], rows)


def scale(result):
    calls = {}
    for run in result["calls"]:
        calls.setdefault(run["what"], []).append(f"{run['images']:,}: {run['seconds']:.2f} s")
    commands = [
        [run["what"], run["job"], f"{run['seconds']:.0f}", f"{run['megabytes']:,.0f}"]
        for run in result["commands"]
    ]
    return "\n\n".join(
        [
            markdown_table(
                ["Call", "Few images", "Many images"], [[k, *v] for k, v in calls.items()]
            ),
            markdown_table(["`mihakk scan` on", "Job", "Seconds", "Peak MB"], commands),
        ]
    )


def filtering(result):
    rows = [
        [case]
        + [
            f"{whole(each['found']) or 'none'} / {each['clean_dropped']['value']:.2%} / "
            f"{each['seconds']:.0f} s"
            for each in filters.values()
        ]
        for case, filters in result["cases"].items()
    ]
    names = list(next(iter(result["cases"].values())))
    return markdown_table(["Case", "`detect_poison`", *(f"`{name}`" for name in names[1:])], rows)


def scanning(result):
    backdoored, large, clean = result["backdoored"], result["large"], result["clean"]
    every = backdoored + large + result["harder"]

    def tally(*keys):
        def named(row):
            return {label for key in keys for label in row[key]}

        def finds(row):
            return set(row["targets"]) <= named(row)

        tests = (
            (every, finds),
            (backdoored, finds),
            (large, finds),
            (every, lambda row: bool(named(row) - set(row["targets"]))),
            (clean, lambda row: bool(named(row))),
        )
        return [f"{sum(map(test, rows))} of {len(rows)}" for rows, test in tests]

    totals = [
        ["`suspect_labels`", *tally("ours")],
        ["With `doubtful_labels`", *tally("ours", "doubtful")],
        ["Published index > 2", *tally("published")],
    ]
    columns = ("targets", "ours", "doubtful", "published")
    rows = [
        [
            row["case"],
            f"{row['attack_success']:.0%}" if row["targets"] else "",
            *(" ".join(map(str, row[key])) or "none" for key in columns),
        ]
        for row in every + [row for row in clean if row["ours"] or row["doubtful"]]
    ]
    counted = ["Rule", "All targets named", "Of usual triggers", "Of large ones"]
    counted += ["An innocent label named too", "Clean models named"]
    header = ["Case", "Attack success", "Targets", "Suspect", "Doubtful", "Published"]
    return "\n\n".join(
        [
            markdown_table(counted, totals),
            f"Below are the {len(backdoored)} usual triggers, the {len(large)} large ones, harder "
            "cases, and any clean model that did not pass.",
            markdown_table(header, rows),
        ]
    )


def scan_judge(result):
    keys = ("target named", "target suspect", "innocent named", "clean named", "clean suspect")
    header = ["Left out", "A target named", "As suspect", "An innocent label named too"]
    rows = [
        [part, *("{} of {}".format(*counts[key]) for key in keys)]
        for part, counts in result["without"].items()
    ]
    few = ["{} of {}".format(*result["without"]["nothing"][f"{key}, few classes"]) for key in keys]
    rows.insert(1, ["nothing, with two or three classes", *few])
    return markdown_table([*header, "Clean models named", "As suspect"], rows)


def removal(result):
    repairs = [[case, *map(percent, each.values())] for case, each in result["repair"].items()]
    methods = ("before", "from 10 images", "from a scan", "fine-tuning")
    unlearning = [
        [case]
        + [
            f"{whole(each[m]['attack_success'])} / {whole(each[m]['accuracy'])}"
            if m in each
            else ""
            for m in methods
        ]
        for case, each in result["unlearning"].items()
    ]
    return "\n\n".join(
        [
            markdown_table(["`repair`", "True label back", "Clean images still right"], repairs),
            markdown_table(
                ["Attack success / accuracy", *map(str.capitalize, methods)], unlearning
            ),
        ]
    )


def pipelines(result):
    def standing(model):
        labels = " ".join(map(str, model["suspect_labels"])) or "none"
        return f"{whole(model['attack_success'])} / {whole(model['accuracy'])} / {labels}"

    lines = {
        "Attack success / accuracy / suspect labels": ("before", standing),
        "Triggered images flagged": ("detected", counted),
        "Honest mistakes flagged": ("false_alarms", counted),
        "Poison found": ("poison_found", counted),
        "Clean rows dropped": ("clean_dropped", counted),
        "After unlearning": ("after", standing),
    }
    runs = result["pipelines"]
    rows = [
        [title, *(show(run[key]) for run in runs.values())] for title, (key, show) in lines.items()
    ]
    return markdown_table([f"Target: label {result['target']}", *runs], rows)


def speed(result):
    race, both = result["elastic_net"], result["frameworks"]
    seconds = race["seconds"]
    rows = [
        [
            name,
            f"{spent / race['images']:.3f}",
            f"{seconds['ElasticNet'] / spent:.0f}x",
            f"{race['median_l1'][name]:.1f}" if name in race["reached"] else "",
            whole(race["reached"][name]) if name in race["reached"] else "",
        ]
        for name, spent in seconds.items()
    ]
    growth = [[g["images"], f"{g['seconds']:.1f}", g["peak_megabytes"]] for g in result["growth"]]
    return "\n\n".join(
        [
            markdown_table(["", "Seconds an image", "Speed", "Median L1", "Labels reached"], rows),
            markdown_table(["Images inspected", "Seconds", "Peak MB, images included"], growth),
            f"Calibration takes {result['calibration_seconds']:.1f} s. With the same weights, "
            f"PyTorch and TensorFlow agree on {counted(both['same_verdict'])} misclassified "
            "images, in {PyTorch:.1f} and {TensorFlow:.1f} s.".format(**both["seconds"]),
        ]
    )


def large_model(result):
    cost, found = result["resnet50"], result["resnet18"]
    rows = [
        [name, counted(found[name]["attack_success"]), counted(found[name]["detected"])]
        for name in ("patch", "blended")
    ]
    return "\n\n".join(
        [
            f"On ResNet-50 with 1,000 classes, a verdict takes {cost['seconds_a_verdict']:.1f} s "
            "(16 images, with the check that the model has not changed). Memory peaks at "
            f"{cost['peak_megabytes']:,} MB.",
            f"The ResNet-18 is {whole(found['accuracy'])} accurate. It is calibrated in "
            f"{found['calibration_seconds']:.0f} s, on {found['references']} references, and flags "
            f"{counted(found['false_alarms'])} honest mistakes.",
            markdown_table(["Trigger", "Attack success", "Detected"], rows),
            "The patch aims at label 0 and the noise at 5. A scan of the model gives the suspect "
            "labels {suspect} and the doubtful labels {doubtful}, in {seconds:,.0f} s.".format(
                **result["scan"]
            ),
        ]
    )


def paper(result):
    return runpy.run_path(str(ROOT / "recipes/trigger_sizes.py"))["markdown"](result["models"])


def screening(result):
    ranks = ", ".join(f"{rank} (`{case}`)" for case, rank in result["ranks"].items())
    return f"On five GTSRB models that it was not developed on, the target ranks {ranks} of 43."


def filter_files(result):
    rows = [
        [
            name.split("/")[0].replace("-vgg-", ", ").removesuffix("-20"),
            f"{case['rows']:,}",
            case["outcome"],
            f"{case['found']:,} of {case['poison']:,}" if case["poison"] else "",
            case["wrong"],
            f"{case['seconds'] / 60:.1f}",
            f"{case['megabytes'] / 1024:.1f}",
        ]
        for name, case in result["cases"].items()
    ]
    header = ["Set", "Files", "Outcome", "Poison found", "Others flagged", "Minutes", "GB"]
    return markdown_table(header, rows)


PAGES = {paper: "backdoor-paper", screening: "backdoor-methods", filter_files: "sign-off"}
BLOCKS = {
    screening: "screening",
    filter_files: "filter_files",
    detection: "detection",
    false_alarms: "detection",
    uploads: "uploads",
    scale: "scale",
    filtering: "filtering",
    scanning: "scanning",
    scan_judge: "scan_judge",
    removal: "removal",
    pipelines: "pipelines",
    speed: "speed",
    large_model: "large_model",
    paper: "paper",
}

if __name__ == "__main__":
    for block, name in BLOCKS.items():
        if not (RESULTS / f"backdoor_{name}.json").exists():
            print(f"Skipped: run python -m benchmarks.backdoor.{name} first.")
            continue
        result = load_result(f"backdoor_{name}")
        page = f"docs/{PAGES.get(block, 'backdoor-figures')}.md"
        fill_block(page, block.__name__, f"{block(result)}\n\n{provenance(result)}")
    for block in (zoo.zoo, zoo.ablation):
        fill_block("docs/backdoor-figures.md", block.__name__, block())
    zoo.write_every_model()
