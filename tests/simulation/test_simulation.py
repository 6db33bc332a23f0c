"""A short run of the simulation. `nox -s simulation` makes a long one."""

from simulation.__main__ import main
from simulation.episode import play
from simulation.world import World


def played(seed, folder, location=None, **options):
    folder.mkdir()
    play(world := World(seed, folder), location or folder / "store", **options)
    return world


def test_a_factory_with_faults_breaks_no_invariant_and_drains(capsys):
    status = main(["--steps", "2500"])
    printed = capsys.readouterr().out

    assert status == 0, printed
    met = {line.split(maxsplit=1)[1] for line in printed.splitlines() if line.startswith(" ")}
    assert met >= {
        "crash of foreman",
        "lease dropped by a holder",
        "lost answer",
        "repeated call",
        "clock jumps back",
        "global_in_flight_limit",
        "global_pool_limit",
        "started work went on at a limit",
        "receipt applied",
    }


def test_so_does_one_on_postgresql(postgres, tmp_path):
    world = played(1, tmp_path / "world", postgres.new_store(grace_seconds=1), steps=120)
    assert {("steps", "start"), ("steps", "arrive")} <= set(world.tally)


def test_a_seed_replays(tmp_path):
    tallies = [played(seed, tmp_path / str(number), steps=60).tally for number, seed in enumerate([3, 3, 4])]
    assert tallies[0] == tallies[1] != tallies[2]


def test_a_fault_is_caught_and_its_seed_replays_it(monkeypatch, capsys):
    monkeypatch.setattr("wipgate.adapters._store.counts.update", lambda *_: None)

    assert main(["--steps", "5000"]) == 1
    *_, broken, _, failed, command = capsys.readouterr().out.splitlines()
    assert main(command.partition(" -- ")[2].split()) == 1
    *_, broken_again, _, failed_again, _ = capsys.readouterr().out.splitlines()
    assert "the holders in the status: wipgate has {}" in broken
    assert (broken_again, failed_again.partition(",")[0]) == (broken, failed.partition(",")[0])
