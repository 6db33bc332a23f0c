"""Real `wipgate` processes that run jobs, with workers that a test can watch and end."""

import os
import subprocess
from contextlib import closing, contextmanager, suppress

import psutil
import pytest

from . import WIPGATE, Ran, limits
from .pools import until

# Notes its process id, and exits once its task is released.
HOLD = 'echo $$ >> "$DESK/$WIPGATE_TASK.pids"; read -r status < "$DESK/$WIPGATE_TASK.fifo"; exit $status'


def saying(result):
    return f"printf %s '{result}' > \"$WIPGATE_RESULT\""


class Desk:
    """`$DESK` names its folder. Whatever has that in its environment was started here, and is ended with it."""

    def __init__(self, gate, folder):
        self.gate, self.folder, self._processes = gate, folder, []

    def configure(self, in_flight=3, repositories=None, **queue):
        settings = {"retry_seconds": 0.01} | queue
        self.gate.configure(limits(in_flight, in_flight, repositories=repositories, task_queue=settings))

    def admit(self, *tasks, **inputs):
        for task in tasks:
            os.mkfifo(self.folder / f"{task}.fifo")
            self.gate.admit(task, **{"repository": "acme/api"} | inputs)

    def spawn(self, *arguments, script=HOLD, before=(), **variables):
        """Its output goes to a file, since wrappers that outlive it would keep a pipe open."""
        path = self.folder / f"{len(self._processes)}.out"
        with open(path, "w") as output:
            command = [*before, WIPGATE, *map(str, arguments), *(["--", "sh", "-c", script] if script else [])]
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            process = subprocess.Popen(command, env=os.environ | variables, start_new_session=True, **streams)
        process.output = path.read_text
        self._processes.append(process)
        return process

    def run(self, *arguments, **how):
        process = self.spawn(*arguments, **how)
        return Ran(process.wait(60), process.output(), "")

    def lines(self, name):
        path = self.folder / name
        return path.read_text().splitlines() if path.exists() else []

    def pids(self, task):
        return list(map(int, self.lines(f"{task}.pids")))

    def running(self, task, count=1):
        """Waits until so many processes have been noted for it, and gives the last."""
        until(lambda: len(self.pids(task)) >= count)
        return self.pids(task)[count - 1]

    def release(self, task, status=0):
        (self.folder / f"{task}.fifo").write_text(f"{status}\n")

    def outcomes(self, task):
        return [job.outcome for job in self.gate.show(task).jobs]

    def state(self, task):
        details = self.gate.show(task)
        return details.state, details.exception or details.reason

    def survivors(self):
        found = psutil.process_iter(["environ"])
        ours = (each for each in found if (each.info["environ"] or {}).get("DESK") == str(self.folder))
        return [each for each in ours if each.pid != os.getpid()]

    def close(self):
        for process in self._processes:
            process.kill()
            process.wait()
        for each in self.survivors():
            with suppress(psutil.NoSuchProcess):
                each.kill()
        for process in self._processes:
            assert "Traceback" not in process.output(), process.output()


@contextmanager
def open_desk(gate, parent):
    """The jobs' folders go to `parent / "jobs"`."""
    (folder := parent / "desk").mkdir()
    (jobs := parent / "jobs").mkdir()
    with pytest.MonkeyPatch.context() as patch, closing(Desk(gate, folder)) as desk:
        patch.setenv("DESK", str(folder))
        patch.setenv("TMPDIR", str(jobs))
        desk.configure()
        yield desk


@pytest.fixture
def desk(gate, tmp_path):
    with open_desk(gate, tmp_path) as desk:
        yield desk
