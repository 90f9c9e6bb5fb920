"""What an audit keeps: results are added as they come, and a killed run carries on."""

from collections.abc import Iterator

from mihakk.attack.results import Result
from mihakk.runs.folder import RunFolder


class Progress:
    """Which results a folder has. Rows that ended in an error are dropped, to get another try."""

    def __init__(self, folder: RunFolder | None = None) -> None:
        self._done: dict[str, bytearray] = {}
        self.count = 0
        if folder:
            finished = self._finished(folder.results(Result.from_json))
            folder.write_results(map(Result.to_json, finished))

    def is_done(self, row: int, recipe: str) -> bool:
        return self._done.get(recipe, b"")[row : row + 1] == b"\x01"

    def _finished(self, results: Iterator[Result]) -> Iterator[Result]:
        for result in results:
            if result.status != "error" and not self.is_done(result.row, result.recipe):
                done = self._done.setdefault(result.recipe, bytearray())
                done.extend(bytes(max(result.row + 1 - len(done), 0)))
                done[result.row] = 1
                self.count += 1
                yield result
