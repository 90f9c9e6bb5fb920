"""Makes every torch model fail from some call on. As a script, it runs a command and kills it."""

import os
import signal
import sys
from contextlib import contextmanager

from torch.nn.modules.module import register_module_forward_pre_hook

from mihakk.cli import main


@contextmanager
def counting_calls(fault=None, after=0):
    calls = []

    def called(module, inputs):
        calls.append(None)
        if fault and len(calls) > after:
            fault()

    with register_module_forward_pre_hook(called):
        yield calls


if __name__ == "__main__":
    with counting_calls(lambda: os.kill(os.getpid(), signal.SIGKILL), int(sys.argv.pop(1))):
        main()
