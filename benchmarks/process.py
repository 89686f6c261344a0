"""A Django process that runs jobs from benchmarks/site/ when asked."""

import multiprocessing
import os
import traceback
from importlib import import_module

PATIENCE_S = 300


class Process:
    def __init__(self, env):
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(env, theirs), daemon=True)
        self._process.start()
        theirs.close()
        self.pid = self._process.pid

    def __call__(self, job, *args, **kwargs):
        """Run a job, named as in "reads.read", and return its result."""
        self.begin(job, *args, **kwargs)
        return self.result()

    def begin(self, job, *args, **kwargs):
        self._pipe.send((job, args, kwargs))

    def result(self):
        if not self._pipe.poll(PATIENCE_S):
            raise TimeoutError(f"A job ran for over {PATIENCE_S} s.")
        value, error = self._pipe.recv()
        if error:
            raise RuntimeError(error)
        return value

    def close(self):
        self._process.kill()
        self._process.join()

    def __enter__(self):
        return self

    def __exit__(self, *exc_info):
        self.close()


def _serve(env, pipe):
    os.environ.clear()
    os.environ.update(env)
    while True:
        job, args, kwargs = pipe.recv()
        try:
            pipe.send((_find(job)(*args, **kwargs), None))
        except Exception:
            pipe.send((None, traceback.format_exc()))


def _find(job):
    import django.apps

    if not django.apps.apps.ready:
        django.setup()
    module, function = job.split(".")
    return getattr(import_module(f"benchmarks.site.{module}"), function)
