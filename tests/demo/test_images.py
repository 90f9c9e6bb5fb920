from mihakk.demo import images


def test_the_demo_flags_triggers_and_passes_honest_mistakes():
    shown = images.run()
    assert [card["flagged"] for card in shown.context["cards"]] == [True, True, False, False]
    assert shown.context["verdict"] == shown.lines[-1]
