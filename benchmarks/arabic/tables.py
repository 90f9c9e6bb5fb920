"""Fills docs/arabic-benchmarks.md from the result files."""

from benchmarks.arabic.victims import SETTINGS
from benchmarks.common import fill_block, load_result, markdown_table, provenance
from mihakk.rates import percent, rate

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
        ["Registration, added to any Python start", f"{result['registration_ms']:.1f} ms", ""],
        ["`mihakk --help`", f"{result['help_seconds']:.2f} s", ""],
        ["`mihakk demo`", f"{result['demo_seconds']:.0f} s", ""],
    ]
    for count, run in result["rows"].items():
        what = f"`mihakk attack` on {int(count):,} reviews: n-grams, `ar-attack1`, 5 words each"
        rows.append([what, f"{run['seconds']:.0f} s", f"{run['megabytes']:.0f} MB"])
    return f"{markdown_table(['What', 'Time', 'Peak memory'], rows)}\n\n{provenance(result)}"


if __name__ == "__main__":
    fill_block(PAGE, "strength", "\n\n".join(map(strength, SETTINGS)))
    fill_block(PAGE, "speed", speed())
    fill_block(PAGE, "scale", scale())
