"""Calls in a forked process, which has its parent's objects but none of its other threads."""

import multiprocessing
import warnings


def in_forked_worker(work):
    """Returns or raises what `work` does there. If it hangs, this raises after a minute."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def report():
        try:
            sender.send(work())
        except Exception as error:
            sender.send(error)

    worker = context.Process(target=report)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # of a fork among threads
        worker.start()
    try:
        assert receiver.poll(60), "the worker hangs"
        result = receiver.recv()
    finally:
        worker.kill()
        worker.join()
    if isinstance(result, Exception):
        raise result
    return result
