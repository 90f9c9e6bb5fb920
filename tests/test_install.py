"""Every way of installing registers the plugin, and it can break no other process."""

import os
import shutil
import site
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
import transformers

ROOT = Path(__file__).resolve().parents[1]
NO_NETWORK = """
import sys

def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname"):
        raise OSError("no network")

sys.addaudithook(refuse)
"""


class Environment:
    """Borrows this environment's dependencies, but not its `.pth` files, so not mihakk."""

    def __init__(self, folder, *requirement):
        self.folder = folder
        venv.create(folder / "venv", symlinks=os.name != "nt")
        bases = {"base": folder / "venv", "platbase": folder / "venv"}
        self.packages = Path(sysconfig.get_path("purelib", "venv", bases))
        (self.packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
        (self.packages / "sitecustomize.py").write_text(NO_NETWORK)
        self.python = Path(sysconfig.get_path("scripts", "venv", bases), "python")
        flags = "--no-deps --no-index --no-build-isolation --ignore-installed --no-compile"
        self.run("-m", "pip", "install", *flags.split(), *requirement)

    def run(self, *arguments):
        hidden = ("PYTHONPATH", "TA_CACHE_DIR", "NLTK_DATA")
        variables = {key: value for key, value in os.environ.items() if key not in hidden}
        variables |= {"HOME": str(self.folder), "PYTHONUTF8": "1"}
        if (beside := str(Path(transformers.__file__).parents[1])) not in site.getsitepackages():
            variables["PYTHONPATH"] = beside
        done = subprocess.run(
            [self.python, *arguments], cwd=self.folder, env=variables, capture_output=True
        )
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout.decode(), done.stderr.decode()

    def modules_at_start(self):
        return set(self.run("-c", "import sys; print(*sys.modules)")[0].split())


@pytest.fixture(scope="module")
def from_wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "-d", folder]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    return Environment(folder, *folder.glob("*.whl"))


@pytest.mark.parametrize("source", [["--editable", ROOT], [f"git+{ROOT.as_uri()}"]])
def test_a_checkout_and_a_git_url_register_the_plugin(source, tmp_path):
    if len(source) == 1 and not (ROOT / ".git").exists():
        pytest.skip("this copy is not a git repository")
    assert "mihakk._startup" in Environment(tmp_path, *source).modules_at_start()


@pytest.mark.transformers
def test_the_bare_stock_command_works_from_a_wheel_with_no_network(from_wheel):
    printed, logged = from_wheel.run("-m", "textattack", "attack", "--recipe", "ar-attack5")
    assert "built-in sample" in logged and "Number of successful attacks" in printed


BUILT_INS = """
import sys, textattack, zlib
from textattack.attack_recipes import DeepWordBugGao2018, Pruthi2019

class Model(textattack.models.wrappers.ModelWrapper):
    model = None
    def __call__(self, texts):
        return [[0.0, sum(zlib.crc32(w.encode()) % 9 - 3.5 for w in t.split())] for t in texts]

textattack.shared.utils.set_seed(1)
for text in ("the plot and the acting were wonderful", "الروايةُ ممتعة جدًا وأسلوبها سهل"):
    for recipe in (DeepWordBugGao2018, Pruthi2019):
        result = recipe.build(Model()).attack(text, int(Model()([text])[0][1] > 0))
        print(result.__str__("file"), result.num_queries)
    print(textattack.augmentation.CharSwapAugmenter().augment(text))
print("mihakk" in sys.modules, file=sys.stderr)
"""


def test_installing_changes_no_built_ins_results(from_wheel):
    data = from_wheel.folder / "nltk_data"
    (data / "corpora" / "stopwords").mkdir(parents=True)
    (data / "corpora" / "stopwords" / "english").write_text("the\nand\n")
    hook = from_wheel.packages / "mihakk.pth"
    with_us = from_wheel.run("-c", BUILT_INS)
    hook.rename(hook.with_suffix(".off"))
    try:
        without_us = from_wheel.run("-c", BUILT_INS)
    finally:
        hook.with_suffix(".off").rename(hook)
        shutil.rmtree(data)
    assert (with_us[1].split()[-1], without_us[1].split()[-1]) == ("True", "False")
    assert with_us[0] == without_us[0] and "[[" in with_us[0]


def test_the_demo_works_from_a_wheel_with_no_network(from_wheel):
    printed, _ = from_wheel.run("-m", "mihakk", "demo", "--out", "shown")
    page = (from_wheel.folder / "shown" / "report.html").read_text(encoding="utf-8")
    assert "ar-spelling flips" in printed and "trigger" in printed
    assert 'dir="rtl"' in page and "<mark>" in page and "data:image/png" in page


def test_help_imports_nothing_heavy(from_wheel):
    _, imports = from_wheel.run("-X", "importtime", "-m", "mihakk", "--help")
    assert "click" in imports and not any(name in imports for name in ("numpy", "pandas"))


def test_registration_imports_only_itself_and_survives_a_broken_install(from_wheel):
    startup = from_wheel.packages / "mihakk" / "_startup.py"
    whole, source = from_wheel.modules_at_start(), startup.read_text()
    startup.write_text("this is not Python")
    try:
        assert from_wheel.run("-c", "print('fine')") == ("fine\n", "")
        assert whole - from_wheel.modules_at_start() == {"mihakk._startup"}
    finally:
        startup.write_text(source)
    _, imports = from_wheel.run("-X", "importtime", "-c", "pass")
    lines = [line.split("|")[-1] for line in imports.splitlines()]
    above = lines[lines.index("     mihakk") - 1]
    assert not above.startswith("       "), f"mihakk imports{above}"
