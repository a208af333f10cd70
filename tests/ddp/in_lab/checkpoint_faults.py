"""Bring faults upon checkpoints, each in a folder of its own: checkpoint_faults.py GROUP

One process runs a whole group, since importing torch takes longer than all of them.
Each rank prints a line of JSON that gives, for each case, null or the traceback of its failure.
"""

import argparse
import errno
import io
import itertools
import json
import math
import os
import resource
import signal
import sys
import time
import traceback
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from unittest.mock import patch

import ddp
import torch
import train

PATH, PREVIOUS = Path("state.pt"), Path("state.pt.previous")


def save(*steps, path=PATH):
    for step in steps:
        run.save(path, {"step": step, "weights": torch.full([10_000], float(step))})


def step_in(path):
    """By plain torch.load, and only if the weights are that step's."""
    state = torch.load(path)["state"]
    assert state["weights"].eq(state["step"]).all()
    return state["step"]


def damage(path):
    with path.open("r+b") as file:
        file.seek(path.stat().st_size // 2)
        file.write(b"\xff" * 4096)


def files():
    return {str(p): p.is_file() and os.access(p, os.R_OK) and p.read_bytes() for p in listing()}


def listing():
    return sorted(Path().rglob("*"))


@contextmanager
def refused(*words):
    """The block must exit with a message that has these words, and change no file."""
    before, refusal = files(), argparse.Namespace()
    try:
        yield refusal
    except SystemExit as error:
        refusal.said = error.code
    assert all(each in vars(refusal).get("said", "") for each in words), refusal
    assert files() == before


def run_train(*arguments):
    with patch("sys.argv", ["train.py", *arguments]), redirect_stdout(io.StringIO()) as printed:
        train.train(train.parse_arguments(), run)
    return printed.getvalue()


def alone_damage_falls_back_and_spares_the_previous():
    save(1, 2, 3)
    damage(PATH)
    with redirect_stderr(io.StringIO()) as said:
        assert run.load(PATH)["step"] == 2
    assert "WARNING: state.pt is damaged" in said.getvalue()
    save(4)
    assert (step_in(PATH), step_in(PREVIOUS)) == (4, 2)
    assert Path("state.pt.damaged").exists()


def alone_cut_empty_and_mislabelled_files_fall_back():
    save(1, 2)
    good = PATH.read_bytes()
    marked_as_folder = bytearray(good)
    marked_as_folder[good.rindex(b"archive/data/0") - 8] |= 0x10
    for bad in (good[:-100], b"", marked_as_folder):
        PATH.write_bytes(bad)
        assert run.load(PATH)["step"] == 1


def alone_nothing_intact_is_refused():
    save(1, 2)
    damage(PATH)
    damage(PREVIOUS)
    with refused("damaged", "no intact state.pt.previous"):
        run.load(PATH)
    PREVIOUS.unlink()
    with refused("damaged", "no intact state.pt.previous"):
        run.load(PATH)


def alone_a_file_without_checksums_loads():
    with patch("torch.utils.serialization.config.save.compute_crc32", False):
        save(1, 2)
    assert (run.load(PATH)["step"], step_in(PREVIOUS)) == (2, 1)


def alone_deleting_only_the_newest_is_refused():
    save(1, 2)
    PATH.unlink()
    with refused("state.pt is gone", "state.pt.previous"):
        run.load(PATH)
    PREVIOUS.unlink()
    assert run.load(PATH) is None


def alone_unreadable_is_not_damaged():
    class FailingDisk(io.BytesIO):
        def read(self, *_):
            raise OSError(errno.EIO, os.strerror(errno.EIO))

    save(1, 2)
    with refused("Input/output error"), patch.object(Path, "open", lambda *_: FailingDisk()):
        run.load(PATH)
    PATH.chmod(0)
    with refused("cannot read state.pt", "Permission denied") as refusal:
        run.load(PATH)
    assert "damaged" not in refusal.said
    run.save("class.pt", {"arguments": argparse.Namespace()})
    with refused("checksums are right", "add_safe_globals", "Namespace"):
        run.load("class.pt")


def alone_a_dangling_link_is_refused():
    Path("link").symlink_to("purged")
    for path in ("link", "link/state.pt"):
        with refused("link links to purged"):
            run.load(path)
    with refused("link links to purged"):
        save(1, path="link")


def alone_a_links_target_is_never_written():
    save(1, path="other/best.pt")
    PATH.symlink_to("other/best.pt")
    assert run.load(PATH)["step"] == 1
    save(2)
    assert step_in(PREVIOUS) == 1
    save(3)
    assert step_in("other/best.pt") == 1
    PATH.unlink()
    PATH.symlink_to(PREVIOUS)
    save(4)
    assert (step_in(PATH), step_in(PREVIOUS)) == (4, 2)


def alone_an_unwritable_folder_is_found_at_the_start():
    run_train("--checkpoint=shut/old.pt", "--steps=1")
    Path("shut").chmod(0o555)
    with refused("cannot write shut/new.pt", "Permission denied"):
        run.load("shut/new.pt")
    assert run.load("shut/old.pt")["step"] == 1
    with (
        refused("cannot write shut/old.pt"),
        patch("train.make_loader", side_effect=AssertionError),
    ):
        run_train("--checkpoint=shut/old.pt")
    assert run.load("open/new.pt") is None
    assert not list(Path("open").iterdir())


def alone_a_full_disk_loses_nothing():
    @contextmanager
    def room_for(size):
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    save(1, 2)
    with refused("cannot write state.pt", "File too large"), room_for(20_000):
        save(3)
    with refused("cannot write state.pt", "File too large"), room_for(0):
        run.check_writable(PATH)


def alone_only_dead_partial_files_go():
    spared = ["state.pt.mine.partial", "other.pt.1.partial"]
    for name in ("state.pt.1.partial", *spared):
        Path(name).touch()
        os.utime(name, (time.time() - 7200,) * 2)
    Path("state.pt.2.partial").touch()
    save(1)
    assert set(files()) == {"state.pt", "state.pt.2.partial", *spared}


def killed_before_line(number):
    """Kill a forked process at this line of its write. False if the write has fewer lines."""
    lines = itertools.count()

    def trace(frame, *_):
        if frame.f_code.co_name not in ("_write", "_keep"):
            return None
        if next(lines) == number:
            os.kill(os.getpid(), signal.SIGKILL)
        return trace

    checkpoint = torch.load(PATH) | {"state": {"step": 3, "weights": torch.tensor(3.0)}}
    if (child := os.fork()) == 0:
        try:
            sys.settrace(trace)
            ddp._write(PATH, checkpoint)
        finally:
            os._exit(0)
    return os.waitpid(child, 0)[1] != 0


def alone_a_kill_at_any_line_leaves_a_checkpoint():
    found = set()
    for number in itertools.count():
        for each in listing():
            each.unlink()
        save(1, 2)
        if not killed_before_line(number):
            break
        found.add(run.load(PATH)["step"])
    assert found == {2, 3}


def alone_the_previous_is_kept_without_hard_links():
    with patch("os.link", side_effect=PermissionError):
        save(1, 2, 3)
    assert (step_in(PATH), step_in(PREVIOUS)) == (3, 2)


def alone_weights_that_are_not_finite_are_not_saved():
    save(1, 2)
    with refused("state['new'][0]['bias'] is not finite"):
        run.save(PATH, {"new": [{"bias": torch.tensor([0, math.nan])}]})
    for value in (math.inf, -math.inf):
        with refused("state['weights'] is not finite"):
            run.save(PATH, {"weights": torch.tensor([1, value])})
    run._finite.clear()  # As in a new job.
    run.load(PATH)
    with refused("state['weights'] is not finite"):
        run.save(PATH, {"weights": torch.tensor([1, math.inf])})


def alone_meant_infinities_are_saved():
    state = {
        "best_loss": math.inf,
        "last_score": math.nan,
        "mask": torch.nn.Transformer.generate_square_subsequent_mask(4),
        "scaler": torch.amp.GradScaler("cpu", init_scale=math.inf).state_dict(),
        "odd": [torch.eye(2).to_sparse(), torch.ones(2, device="meta")],
        "float8": torch.ones(2).to(torch.float8_e4m3fn),
    }
    for _ in range(2):
        run.save(PATH, state)
        assert run.load(PATH)["mask"].equal(state["mask"])
    run.save(PATH, {"scores": torch.tensor(math.nan)}, finite=False)
    assert run.load(PATH)["scores"].isnan()


def alone_ones_own_file_has_a_way_in():
    torch.save({"step": 7, "weights": torch.ones(10_000)}, PATH)
    with refused("plain=True"):
        run.load(PATH)
    assert run.load(PATH, plain=True)["step"] == 7
    save(8)
    assert run.load(PATH, plain=True)["step"] == 8
    damage(PREVIOUS)
    with refused("damaged"):
        run.load(PREVIOUS, plain=True)


def alone_train_recovers_from_damage_exactly():
    arguments = ["--checkpoint=state.pt", "--steps=6", "--save-every=3", "--dropout=0.1"]
    run_train(*arguments)
    expected = run.load(PATH)["model"]
    damage(PATH)
    assert "at step 3" in run_train(*arguments)
    torch.testing.assert_close(run.load(PATH)["model"], expected, rtol=0, atol=0)


def alone_train_never_ends_well_on_nan():
    with refused("step 5 are not finite"):
        run_train("--steps=5", "--lr=1e30")
    with refused("step 1 are not finite"):
        run_train("--checkpoint=state.pt", "--steps=5", "--save-every=1", "--lr=inf")
    run_train("--checkpoint=state.pt", "--steps=1")
    state = run.load(PATH)
    state["model"]["0.bias"][0] = math.nan
    run.save(PATH, state, finite=False)
    with refused("step 1 are not finite"):
        run_train("--checkpoint=state.pt", "--steps=1")


def alone_train_saves_to_the_variable():
    with patch.dict(os.environ, CHECKPOINT="new/folder/state.pt"):
        run_train("--steps=1", "--checkpoint=named.pt")
        assert list(files()) == ["named.pt"]
        run_train("--steps=2")
    assert run.load("new/folder/state.pt")["step"] == 2


def pair_all_fall_back_if_one_sees_damage():
    """Here each rank has a folder of its own, so they can see different files."""
    save(1, 2)
    if run.rank == 1:
        for name in (PATH, PREVIOUS):
            name.write_bytes(Path("../0", name).read_bytes())
        damage(PATH)
    assert run.load(PATH)["step"] == 1


def pair_all_stop_if_one_cannot_read():
    save(1)
    with refused("only some ranks see"):
        run.load(PATH)
    if run.rank == 1:
        PATH.touch(mode=0)
    with refused("Permission denied" if run.rank == 1 else "another rank cannot read"):
        run.load(PATH)


def pair_all_stop_on_nan():
    save(1)
    with refused("is not finite" if run.rank == 0 else "another rank cannot write"):
        save(math.nan)
    with refused("not finite"):
        train.stop_if_diverged(run, 1, torch.tensor(math.nan if run.rank == 1 else 0))


results = {}
with ddp.start(timeout=60) as run:
    for name, case in list(globals().items()):
        if name.startswith(f"{sys.argv[1]}_"):
            folder = Path("faults", name, str(run.rank))
            folder.mkdir(parents=True)
            try:
                with chdir(folder):
                    case()
                results[name] = None
            except (Exception, SystemExit):
                results[name] = traceback.format_exc()
os.write(1, f"{json.dumps(results)}\n".encode())
