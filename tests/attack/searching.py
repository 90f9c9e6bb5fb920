"""The searches alone, without the queries that an audit spends on its checks."""

from mihakk.auditing.examples import examples_of
from mihakk.auditing.progress import Progress
from mihakk.auditing.run import Run, Settings
from mihakk.victims.loading import load_victim


def searched(model, texts, recipes, **settings):
    run = Run(
        load_victim(model), examples_of(texts, None, None, None), Settings(recipes, **settings)
    )
    return [result.to_json() for result in run.results(Progress())]
