"""Fills the Arabic tables and plots in docs/ from the result files."""

import runpy
import textwrap

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from benchmarks.arabic.victims import SETTINGS
from benchmarks.common import ROOT, fill_block, load_result, markdown_table, provenance
from mihakk.runs.rates import percent, rate

PAGE = "docs/arabic-benchmarks.md"
BUDGETS = (1, 2, 5)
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
CURES = {
    "source": "The source model",
    "control": "Control: trained as long, without slips",
    "camel": "camel-tools' normalisation alone",
    "hardened": "**`mihakk harden`**",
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
    figure = Figure(figsize=(11, 3), layout="constrained")
    panels = figure.subplots(1, len(SETTINGS), sharey=True)
    for panel, (name, setting) in zip(panels, SETTINGS.items(), strict=True):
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


def hardening():
    result = load_result("arabic_hardening")
    count, models = result["rows"], result["models"]
    wrong = {name: set(model["wrong_rows"].split()) for name, model in models.items()}
    attacks = list(models["source"]["attacks"])
    rows = []
    for name, title in CURES.items():
        gained, lost = len(wrong["source"] - wrong[name]), len(wrong[name] - wrong["source"])
        change, margin = 100 * (gained - lost) / count, 196 * (gained + lost) ** 0.5 / count
        rows.append(
            [
                title,
                f"{models[name]['seconds']:.0f} s",
                f"{1 - len(wrong[name]) / count:.1%}",
                f"{change:+.1f} ± {margin:.1f}" if name != "source" else "",
                *(_flips(models[name]["attacks"][attack]) for attack in attacks),
            ]
        )
    header = ["Model", "Time", "Accuracy", "Change, points", *(f"`{name}`" for name in attacks)]
    ours, every = (
        models["hardened"]["attacks"][k] for k in ("ar-spelling, same rows", "exhaustive")
    )
    return (
        f"{markdown_table(header, rows)}\n\nOn the hardened model, trying every slip flips "
        f"{every['count']} of {every['total']} texts, where `ar-spelling` flips {ours['count']}."
        f"\n\n{provenance(result)}"
    )


def _flips(share):
    return f"{percent(share)} of {share['total']}"


if __name__ == "__main__":
    fill_block(PAGE, "strength", "\n\n".join(map(strength, SETTINGS)))
    strength_plot()
    fill_block(PAGE, "speed", speed())
    fill_block(PAGE, "scale", scale())
    for victim in ("minilm", "bert"):
        fill_block("docs/arabic-paper.md", victim, paper(victim))
    fill_block("docs/arabic-hardening.md", "hardening", hardening())
