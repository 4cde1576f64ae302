"""The command's errors, as a caller of hastu.train reads them. It needs no PyTorch."""

import re
import subprocess

import pytest

import hastu
from hastu import _command


@pytest.mark.parametrize(
    ("term", "spelt"),
    [
        (("text", "--device cpu", ""), "--device cpu"),
        (("switch", "resume", ""), "resume=True"),
        (("option", "from", ""), "'from_'"),
        (("option", "epochs", "3"), "epochs=3"),
        (("option", "columns", 'item=a"é'), 'columns="item=a\\"é"'),
        (("option", "set", "A.b=True"), 'settings={"A.b": True}'),
    ],
)
def test_spells_a_term_as_a_caller_writes_it(term, spelt):
    assert _command._spell(*term) == spelt


def test_names_keywords_and_leaves_a_path_as_it_is(tmp_path):
    log, out = tmp_path / "log.csv", tmp_path / "--device cpu {}"
    rows = (f"{user},{user + step},{step}\n" for user in range(9) for step in range(6))
    log.write_text("user,item,time\n" + "".join(rows))
    hastu.train(log, out, epochs=1, device="cpu", settings={"DatasetArgs.max_sequence_length": 8})

    with pytest.raises(ValueError, match=r"resume=True.*overwrite=True.*'out'") as caught:
        hastu.train(log, out, device="cpu")
    assert str(caught.value).startswith(f"{out} already holds a run")

    words = [_command.program(), "train", f"--data={log}", f"--out={out}", "--device=cpu"]
    printed = subprocess.run(words, capture_output=True, text=True).stderr
    assert printed.startswith(f"hastu: {out} already holds a run")
    assert re.search("--resume .*--overwrite .*--out", printed)
