"""Fills the Arabic tables and plots in docs/ from the result files."""

import runpy
import textwrap

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from benchmarks.arabic.victims import SETTINGS
from benchmarks.common import RESULTS, ROOT, fill_block, load_result, markdown_table, provenance
from mihakk.runs.rates import percent, rate

PAGE = "docs/arabic-benchmarks.md"
BUDGETS = (1, 2, 5)
MEASURED = [name for name in SETTINGS if (RESULTS / f"arabic_strength_{name}.json").exists()]
TITLES = {
    "the paper's": "`ar-attack1`, 2 and 5",
    "deepwordbug": "`deepwordbug`",
    "ar-spelling": "**`ar-spelling`**",
    "ar-max": "**`ar-max`**",
}
TITLES_ON_100 = {
    "pruthi": "`pruthi`",
    "ar-spelling": "**`ar-spelling`**",
    "exhaustive spelling": "every spelling slip tried",
    "ar-max": "**`ar-max`**",
    "exhaustive max": "every `ar-max` edit tried",
}


def strength(name):
    result = load_result(f"arabic_strength_{name}")
    rows = []
    for titles, count, total in [
        (TITLES, "flipped", None),
        (TITLES_ON_100, "flipped_of_first_100", 100),
    ]:
        for attack, title in titles.items():
            cases = [result["cases"].get(f"{attack}@{budget}") for budget in BUDGETS]
            texts = total or cases[0]["texts"]
            cells = [percent(rate(case[count], texts)) if case else "not run" for case in cases]
            has_queries = cases[-1] and cases[-1]["texts"] == texts
            rows.append(
                [title, texts, *cells, f"{cases[-1]['mean_queries']:.0f}" if has_queries else ""]
            )
    flips = result["cases"]
    stronger = [
        f"`{rival}`"
        for rival, count in [("deepwordbug", "flipped"), ("pruthi", "flipped_of_first_100")]
        if any(flips[f"{rival}@{k}"][count] > flips[f"ar-spelling@{k}"][count] for k in BUDGETS)
    ]
    note = f"`ar-spelling` loses to {' and '.join(stronger)}. " if stronger else ""
    header = ["Attack", "Texts", "1 edit", "2 edits", "5 edits", "Queries at 5"]
    return (
        f"### {SETTINGS[name].title} ({result['accuracy']:.0%} accurate)\n\n"
        f"{markdown_table(header, rows)}\n\n{note}{provenance(result)}"
    )


def speed():
    result = load_result("arabic_speed")
    rows = []

    def compare(what, ours, theirs, texts, agreement):
        rows.append(
            [what, texts, f"{ours:.1f}", f"{theirs:.1f}", f"**{theirs / ours:.1f}**", agreement]
        )

    for key, reviews in [("stock_cut", "cut to 40 words"), ("stock_uncut", "uncut")]:
        case = result[key]
        what = f"`textattack attack --recipe ar-attack5`, {reviews}, against the padded wrapper"
        same = f"{case['same_results']} results the same"
        compare(what, case["seconds"]["ours"], case["seconds"]["padded"], case["texts"], same)
    cut = result["stock_cut"]
    what = "The engine in bf16, `ar-attack5`, against the padded wrapper"
    compare(what, cut["seconds"]["engine_bf16"], cut["seconds"]["padded"], cut["texts"], "")
    for name in ("ar-attack5", "ar-spelling"):
        case = result[name]
        for precision, title in [("full", "at full precision"), ("bf16", "in bf16")]:
            ours, theirs = case[precision], case["dynamic"]
            what = f"The engine {title}, `{name}`, against a dynamic-padding wrapper"
            same = f"{ours['same_results']} results the same; "
            same += f"{ours['flipped']} flips against {theirs['flipped']}"
            compare(what, ours["seconds"], theirs["seconds"], case["texts"], same)
    header = ["Comparison", "Texts", "Ours, s", "TextAttack, s", "Ratio", "Agreement"]
    bare, longest = result["bare_tokens_a_second"], result["longest"]
    tokens = [result[name]["full"]["tokens_a_second"] for name in ("ar-attack5", "ar-spelling")]
    return (
        f"{markdown_table(header, rows)}\n\n"
        f"At full precision the engine scores {tokens[0]:,.0f} tokens a second under `ar-attack5` "
        f"and {tokens[1]:,.0f} under `ar-spelling`, padding not counted. The plain model manages "
        f"{bare:,.0f} at the best of seven batch shapes. LABR's longest review, "
        f"{longest['words']:,} words, takes `ar-attack5` {longest['queries']} queries and "
        f"{longest['seconds']:.0f} s in bf16.\n\n{provenance(result)}"
    )


def scale():
    result = load_result("arabic_scale")
    rows = [
        ["Registration, added to any Python start", "", f"{result['registration_ms']:.1f} ms", ""]
    ]
    for run in result["runs"]:
        count = f"{run['rows']:,}" if run["rows"] else ""
        rows.append([run["what"], count, f"{run['seconds']:.1f} s", f"{run['megabytes']:.0f} MB"])
    table = markdown_table(["What", "Texts", "Processor time", "Peak memory"], rows)
    return f"{table}\n\n{provenance(result)}"


def strength_plot():
    figure = Figure(figsize=(2 + 3 * len(MEASURED), 3), layout="constrained")
    panels = figure.subplots(1, len(MEASURED), sharey=True, squeeze=False)[0]
    for panel, name in zip(panels, MEASURED, strict=True):
        setting = SETTINGS[name]
        cases = load_result(f"arabic_strength_{name}")["cases"]
        for attack, marker in zip(TITLES, "os^D", strict=True):
            shares = [cases[f"{attack}@{k}"]["flipped"] / setting.texts for k in BUDGETS]
            panel.plot(BUDGETS, shares, marker=marker, label=attack)
        panel.set(xticks=BUDGETS, xlabel="edits allowed", ylim=(0, 1))
        panel.set_title(textwrap.fill(setting.title, 28), fontsize=10)
        panel.yaxis.set_major_formatter(PercentFormatter(1))
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("correct answers flipped")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right", frameon=False)
    figure.savefig(ROOT / "docs/images/arabic-strength.png", dpi=110)


def paper(name):
    result = load_result(f"arabic_paper_{name}")
    markdown = runpy.run_path(str(ROOT / "recipes/arabic_auditory.py"))["markdown"]
    return f"{markdown(result)}\n\n{provenance(result)}"


def hardening(name):
    result = load_result(f"arabic_hardening_{name}")
    before, after, count = result["before"], result["after"], result["rows"]
    old, new = (set(stage["clean"]["wrong"].split()) for stage in (before, after))
    change, margin = 100 * (len(old) - len(new)) / count, 196 * len(old ^ new) ** 0.5 / count
    accuracies = (f"{1 - len(wrong) / count:.1%} of {count:,}" for wrong in (old, new))
    rows = [["Clean accuracy", *accuracies, f"{change:+.1f} ± {margin:.1f} points"]]
    for attack in list(before)[1:]:
        cases = before[attack], after[attack]
        cells = [f"{percent(c['flip_rate'])} of {c['flipped'] + c['held']}" for c in cases]
        ratio = after[attack]["flip_rate"]["value"] / before[attack]["flip_rate"]["value"]
        rows.append([f"Flipped by `{attack}`", *cells, f"{ratio:.2f} times"])
    undone = [stage["clean"]["undone"] for stage in (before, after)]
    cells = [f"{share['value']:.0%} of {share['total']:,}" for share in undone]
    rows.append(["Real slips that cannot change the tokens", *cells, ""])
    timed = result["seconds"]
    return (
        f"**{SETTINGS[name].title}**\n\n"
        f"{markdown_table(['', 'Before', 'After', 'Change'], rows)}\n\n"
        f"Its training takes {timed['hardening'] / timed['plain']:.1f} times as long as a plain "
        f"epoch: {timed['hardening']:.0f} s against {timed['plain']:.0f} s on {timed['rows']} rows."
        f" `transformers.Trainer` takes {timed['Trainer']:.0f} s for that plain epoch."
        f"\n\n{provenance(result)}"
    )


def realism():
    result = load_result("arabic_realism")
    rows = [
        [
            SETTINGS[name].title,
            f"{case['runs']:,} from {case['essays']} essays",
            case["draws"],
            *(f"{case[share]:.1%}" for share in ("real", "predicted")),
            f"{case['predicted'] / case['real']:.2f} ({case['low']:.2f}-{case['high']:.2f})",
        ]
        for name, case in result["natural"].items()
    ]
    header = ["Model", "Runs", "Draws", "Changed by the real errors", "By `ar-natural`", "Ratio"]
    covered, real = result["covered"], result["real_changes"]
    return (
        f"{markdown_table(header, rows)}\n\n"
        f"`ar-spelling` can make {percent(covered)} of the {covered['total']} one-word errors in "
        f"the test essays. Of the {real['total']} edits in its flips of the n-gram model, "
        f"{percent(real)} are changes that some essay has at that letter and place."
        f"\n\n{provenance(result)}"
    )


def labels_only():
    result = load_result("arabic_labels_only")
    rows = [
        [
            *(case[key] for key in ("model", "texts", "edits", "with_scores")),
            percent(rate(case["found"], case["with_scores"])),
            case["mean_queries"],
        ]
        for case in result["cases"]
    ]
    header = ["Model", "Texts", "Edits", "Flips with scores", "Found from labels", "Queries"]
    return f"{markdown_table(header, rows)}\n\n{provenance(result)}"


if __name__ == "__main__":
    fill_block(PAGE, "realism", realism())
    fill_block(PAGE, "strength", "\n\n".join(map(strength, MEASURED)))
    strength_plot()
    fill_block(PAGE, "labels_only", labels_only())
    fill_block(PAGE, "speed", speed())
    fill_block(PAGE, "scale", scale())
    for victim in ("minilm", "bert"):
        fill_block("docs/arabic-paper.md", victim, paper(victim))
    tables = map(hardening, ("minilm-labr", "distilbert-tweets"))
    fill_block("docs/arabic-hardening.md", "hardening", "\n\n".join(tables))
