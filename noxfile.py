"""`nox` runs lint and tests. `nox -s coverage mutants` judges the tests, and `nox -s benchmarks` measures speed."""

import os
import re
from pathlib import Path
from tempfile import TemporaryDirectory

import nox

nox.needs_version = ">=2025.2.9"
nox.options.default_venv_backend = "uv"
nox.options.reuse_venv = "yes"

PROJECT = nox.project.load_toml("pyproject.toml")
EXTRAS = ",".join(PROJECT["project"]["optional-dependencies"])
# Many tests wait for a server or a process, so one more worker keeps the cores busy.
PYTEST = ("pytest", f"--numprocesses={(os.cpu_count() or 1) + 1}")

AGENT_PACKAGES = [
    "@anthropic-ai/claude-code@2.1.358",
    "@anthropic-ai/claude-agent-sdk@0.3.358",
    "@openai/codex@0.177.3",
    "@openai/codex-sdk@0.169.0",
    "@google/gemini-cli@0.72.0",
    "typescript@7.1.2",
]
# The program's own package has no types.
GEMINI_TYPES = "@google/gemini-cli-core@0.61.0"


def install(session: nox.Session, *groups: str) -> None:
    # The tests start thousands of Pythons. Without bytecode, each would compile all that it imports.
    session.env["PYTHONDONTWRITEBYTECODE"] = ""
    session.install("--editable", f".[{EXTRAS}]", *nox.project.dependency_groups(PROJECT, *groups))


@nox.session
def lint(session: nox.Session) -> None:
    """ruff on all code, strict mypy on the source and on the manual's examples, and the purity of the core."""
    install(session, "lint")
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("mypy")
    with TemporaryDirectory() as folder:
        for page in [Path("README.md"), *Path("docs").glob("*.md")]:
            for number, block in enumerate(re.findall(r"(?ms)^```python\n(.*?)^```", page.read_text()), 1):
                Path(folder, f"{page.stem}_{number}.py").write_text(block)
        session.run("mypy", folder)
    session.run("lint-imports")


@nox.session
def tests(session: nox.Session) -> None:
    """All tests but the long ones. Arguments after -- go to pytest."""
    install(session, "test")
    session.run(*PYTEST, "-m", "not long", *session.posargs)


@nox.session(default=False)
def long(session: nox.Session) -> None:
    """The tests that would make CI too slow. Arguments after -- go to pytest."""
    install(session, "test")
    session.run(*PYTEST, "-m", "long", *session.posargs)


@nox.session(default=False, python=["3.11", "3.12", "3.13"])
def pythons(session: nox.Session) -> None:
    """The tests on each Python that is supported."""
    tests(session)


@nox.session(default=False, python="3.11")
def lowest(session: nox.Session) -> None:
    """The tests with the lowest version of each dependency that is declared."""
    install(session, "test")
    session.install("--resolution=lowest-direct", "--upgrade", "--editable", f".[{EXTRAS}]")
    session.run(*PYTEST, "-m", "not long", *session.posargs)


@nox.session(default=False)
def released(session: nox.Session) -> None:
    """The examples and the manual's snippets of each release, against today's code. Arguments after -- go to pytest."""
    install(session, "test")
    session.chdir("tests")
    session.run("python", "-m", "frozen.released", *session.posargs)


@nox.session(default=False)
def coverage(session: nox.Session) -> None:
    """The in-process tests must take every branch of policy/."""
    install(session, "test", "mutants")
    session.run("python", "tests/mutants/survey.py", *session.posargs)


@nox.session(default=False)
def mutants(session: nox.Session) -> None:
    """The in-process tests must kill 95 % of the mutants of policy/. Packages or modules after -- choose some."""
    install(session, "test", "mutants")
    session.run("python", "tests/mutants/run.py", *session.posargs)


@nox.session(default=False)
def benchmarks(session: nox.Session) -> None:
    """Every speed target, as a ratio to its floor. Names after -- choose some."""
    install(session, "test")
    session.run("python", "tests/benchmarks/run.py", *session.posargs)


@nox.session(default=False)
def simulation(session: nox.Session) -> None:
    """A seeded factory with faults, checked after each step. After -- come --steps, --seed and --postgres."""
    install(session, "test")
    session.chdir("tests")
    session.run("python", "-m", "simulation", *session.posargs)


@nox.session(default=False)
def crashes(session: nox.Session) -> None:
    """1,000 writers are killed on each store. After -- come --kills, --seed and --only."""
    install(session, "test")
    session.chdir("tests")
    session.run("python", "-m", "crashes", *session.posargs)


@nox.session(default=False)
def soak(session: nox.Session) -> None:
    """`work` and the dashboard must stay flat for 30 minutes on each store. After -- come --minutes, --only, --leak."""
    install(session, "test")
    session.chdir("tests")
    session.run("python", "-m", "soak", *session.posargs)


@nox.session(default=False)
def hosts(session: nox.Session) -> None:
    """`work` and `run` on two hosts, of which one is cut off from PostgreSQL. It needs Linux and root."""
    install(session, "test")
    session.chdir("tests")
    session.run("python", "-m", "hosts", *session.posargs)


@nox.session(default=False)
def agents(session: nox.Session) -> None:
    """Claude Code, Codex and Gemini CLI under `work`, with stand-ins for their models. It needs Linux and npm."""
    install(session, "test")
    (folder := session.cache_dir.resolve() / "agents").mkdir(exist_ok=True)
    session.run("npm", "install", "--prefix", folder, "--ignore-scripts", "--no-audit", *AGENT_PACKAGES, external=True)
    with session.chdir(folder):
        packed = session.run("npm", "pack", "--silent", GEMINI_TYPES, external=True, silent=True)
        session.run("tar", "xzf", str(packed).strip(), "package/dist/src/output/types.d.ts", external=True)
    # In a network of their own, the programs can reach nothing but the stand-ins.
    script = 'ip link set lo up && exec pytest tests/agents/real.py "$@"'
    apart = ["unshare", "--map-root-user", "--net", "sh", "-c", script, "sh"]
    session.run(*apart, *session.posargs, env={"AGENT_PACKAGES": str(folder)}, external=True)


@nox.session(default=False)
def peers(session: nox.Session) -> None:
    """Command runners, job queues and orchestrators, beside wipgate. Names after -- choose among them."""
    install(session, "test", "peers")
    session.run("python", "tests/benchmarks/peers.py", *session.posargs)
