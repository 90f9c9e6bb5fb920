"""Makes every torch model fail from some call on. It can run a command and kill it."""

import multiprocessing
import os
import signal
import sys
from contextlib import contextmanager

import torch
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


def status_when_killed(arguments, after):
    """Each process is forked from one that has done the imports, which take ten seconds."""
    context = multiprocessing.get_context("forkserver")
    jobs = "auditing", "filtering", "hardening", "unlearning"
    context.set_forkserver_preload([__name__, "torch._dynamo", *(f"mihakk.{j}.api" for j in jobs)])
    process = context.Process(target=_killed, args=(arguments, after, torch.get_num_threads()))
    process.start()
    process.join()
    return process.exitcode


def _killed(arguments, after, threads):
    torch.set_num_threads(threads)
    sys.argv = ["mihakk", *arguments]
    with counting_calls(lambda: os.kill(os.getpid(), signal.SIGKILL), after):
        main()
