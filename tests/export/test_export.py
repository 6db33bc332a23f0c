import json
import os
import shlex
import tempfile
from pathlib import Path

import pytest
import yaml
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from wipgate.policy._export.syntax import safe_name
from wipgate.policy._names import label_problem

from support import ROOT, programs, run

EXAMPLE = ROOT / "examples" / "config" / "werkator.yml"
OUT = Path(".forgejo", "workflows")
REVIEW = {"onPullRequestTarget": True}


@pytest.fixture(autouse=True)
def _in_a_checkout(tmp_path, monkeypatch):
    (tmp_path / "checkout").mkdir()
    monkeypatch.chdir(tmp_path / "checkout")


@pytest.fixture
def export(cli):
    def call(builds, *options):
        Path("builds.json").write_text(json.dumps({"builds": builds}))
        return cli("export", "forgejo", "builds.json", *options)

    return call


def build(command="make", **trigger):
    return {"buildCommand": command, "trigger": trigger}


def linted(folder=OUT):
    """The workflows by file name, once actionlint has passed them."""
    files = sorted(folder.iterdir())
    ran = run(programs.require("actionlint"), "-shellcheck=", "-pyflakes=", *files)
    assert ran.status == 0, ran.out + ran.err
    return {file.name: yaml.safe_load(file.read_bytes()) for file in files}


def command_of(workflow):
    (job,) = workflow["jobs"].values()
    return job["steps"][-1]["run"]


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*") if path.name != "builds.json"}


def test_scenario_7_an_exported_review_serializes_each_pull_request(cli):
    assert cli("export", "forgejo", EXAMPLE).status == 0
    review = linted()["review.yml"]
    job = review["jobs"]["review"]

    assert review["on"] == {"pull_request_target": {"types": ["opened", "synchronize", "reopened", "edited"]}}
    assert review["concurrency"] == {
        "group": "pr-target-review-${{ github.event.pull_request.number }}",
        "cancel-in-progress": False,
    }
    assert job["if"] == "${{ !github.event.pull_request.draft }}"
    assert job["steps"][0]["with"] == {"ref": "${{ github.event.pull_request.base.sha }}", "persist-credentials": False}
    assert command_of(review) == "./review.sh"


def test_the_example_configures_pools_and_exports_the_same_under_both_names(cli, folder):
    assert cli("export", "forgejo", EXAMPLE).status == cli("export:forgejo", EXAMPLE, "--out", "other").status == 0
    assert not folder.exists()
    assert list(linted()) == ["ci.yml", "nightly.yml", "review.yml"]
    assert linted(Path("other")) == linted()
    assert cli("configure", EXAMPLE).status == 0


def test_notes_are_printed_and_kept_as_comments(cli):
    printed = cli("export", "forgejo", EXAMPLE).out
    wire = cli("export", "forgejo", EXAMPLE, "--force", "--json").json

    for workflow in wire["workflows"]:
        notes = wire["notes"] + workflow["notes"]
        assert [line[4:] for line in Path(workflow["file"]).read_text().splitlines() if line[:4] == "# - "] == notes
        assert all(note in printed for note in notes)
    keys = ["executor.maxConcurrent.", "builds.default.artifactDirs", "builds.nightly.trigger.activeWithin"]
    for words in ["up to the runners", "newest waiting run", "ignores the concurrency", "default branch alone", *keys]:
        assert words in printed


def test_default_passes_on_its_settings_but_not_its_trigger(export):
    export({"default": build("make all", onPush=True, activeWithin=""), "bare": None, "own": build("x", **REVIEW)})
    assert {name: (list(each["on"]), command_of(each)) for name, each in linted().items()} == {
        "default.yml": (["push"], "make all"),
        "bare.yml": (["workflow_dispatch"], "make all"),
        "own.yml": (["pull_request_target"], "x"),
    }


def test_a_review_with_other_triggers_gets_a_ci_workflow_too(export):
    export({"a": build(onPush=True, atTimes=["00:05", "??:30", "00:05"], branches=["main"], **REVIEW)})
    workflows = linted()
    assert workflows["a.yml"]["on"]["pull_request_target"]["branches"] == ["main"]
    assert workflows["a-ci.yml"]["on"] == {
        "push": {"branches": ["main"]},
        "schedule": [{"cron": "5 0 * * *"}, {"cron": "30 * * * *"}],
    }


@pytest.mark.parametrize(
    ("branches", "expected"),
    [
        ([], ["**"]),
        (["release/*", "a***b"], ["release/**", "a**b"]),
        (["!main"], ["**", "!main"]),
        (["!v1/old", "v1/*"], ["v1/**", "!v1/old"]),
        (["*/fix"], ["***/fix"]),
        (["c++", "a]!", "!!x"], [r"c\+\+", "a]!", r"!\!x"]),
        (["1e3", "no", "#x"], ["1e3", "no", "#x"]),
    ],
)
def test_branch_globs_keep_their_meaning(export, branches, expected):
    export({"a": build(onPush=True, branches=branches)})
    assert linted()["a.yml"]["on"]["push"]["branches"] == expected


@pytest.mark.parametrize(
    ("builds", "cause"),
    [
        ({}, "nothing to export"),
        ({"default": build()}, "nothing to export"),
        ({"a": build("a\0b")}, "no NUL"),
        ({"a": build("\ud800")}, "valid Unicode"),
        ({"a": build(atTimes=["24:00"])}, "builds.a.trigger.atTimes[0]: must be HH:MM"),
        *(({"a": build(branches=[each])}, "can match no branch") for each in ["v?", "v[12]", "!", "a/", "a b"]),
        ({"a": build(branches=["${{x}}"])}, "expression"),
        ({"a": build(), "A": build()}, "letter case"),
        ({"a": build(onPush=True, **REVIEW), "A-CI": build()}, "would share the file"),
        ({"a b": build(), safe_name("a b"): build()}, "would share the file"),
    ],
)
def test_a_bad_definition_is_refused_and_nothing_is_written(export, builds, cause):
    ran = export(builds, "--json")
    assert (ran.status, ran.json["error"]["code"], contents()) == (2, "invalid_config", {})
    assert cause in ran.json["error"]["message"]


def test_the_runner_label_is_chosen_and_checked(export):
    assert export({"a": build()}, "--runs-on", "${{ x }}").status == 2
    assert export({"a": build()}, "--runs-on", "self-hosted").status == 0
    assert linted()["a.yml"]["jobs"]["build"]["runs-on"] == "self-hosted"


def test_the_shell_gets_a_command_with_an_expression_as_it_was_written(export):
    export({"a": build("""echo '${{ secrets.TOKEN }}' "it's"\nexit 3""")})
    assert run("bash", "-e", "-c", command_of(linted()["a.yml"])) == (3, "${{ secrets.TOKEN }} it's\n", "")


PIECES = ["${{", "}}", "${{ secrets.X }}", "../", "/", ": ", " #", "- ", "---", "on", "null", "1e3", "\n", "\r\n"]
ODD = st.lists(
    st.sampled_from([*PIECES, *"'\"\\$ {|>&*!\t\x1b\x85\u2028\ufeffaAé"])
    | st.characters(codec="utf-8", min_codepoint=1),
    min_size=1,
    max_size=8,
).map("".join)
NAMES = ODD.map(lambda text: "".join(text.splitlines()).strip()).filter(lambda name: not label_problem(name))


@pytest.fixture
def _with_actionlint():
    """Hypothesis would take a skip in the middle of an example for a failure."""
    programs.require("actionlint")


@pytest.mark.usefixtures("_with_actionlint")
@settings(max_examples=40, suppress_health_check=list(HealthCheck))
@given(
    st.lists(
        st.tuples(NAMES, ODD.filter(str.strip), ODD, st.booleans()),
        min_size=4,
        max_size=10,
        unique_by=lambda each: each[0].lower(),
    )
)
@example([(name, "x", "\njobs: {}", True) for name in ["..", "../x", "/x", "a/b", "a b", "null", "${{ x }}", "é" * 64]])
def test_no_name_key_or_command_breaks_out(export, definitions):
    out = Path(tempfile.mkdtemp(dir="."), "out")
    builds = {
        name: build(command, onPullRequestTarget=review, onPush=not review) | {f"key{key}": 1}
        for name, command, key, review in definitions
    }
    written = export(builds, "--out", out, "--json").json["workflows"]
    workflows = linted(out)

    assert len(workflows) == len(written) == len(builds)
    for each in written:
        file, command = Path(each["file"]), builds[each["definition"]]["buildCommand"]
        workflow = workflows[file.name]
        assert file.parent == out
        assert list(workflow) == ["name", "on", "concurrency", "jobs"]
        assert file.read_text().count("${{") == (6 if "review" in workflow["jobs"] else 2)
        if "${{" in command:
            assert shlex.split(command_of(workflow)) == ["eval", command]
        else:
            assert command_of(workflow) == command


def test_nothing_is_overwritten_or_added_without_force(export):
    export({"b": build("old"), "unrelated": build()})
    before, builds = contents(), {"a": build(), "b": build("new")}

    ran = export(builds)
    assert (ran.status, contents()) == (2, before)
    assert "b.yml already. Use --force" in ran.err

    assert export(builds, "--force").status == 0
    assert [command_of(each) for each in linted().values()] == ["make", "new", "make"]


@pytest.mark.parametrize("dangling", [False, True])
def test_a_link_in_the_folder_is_never_followed(export, tmp_path, dangling):
    outside = tmp_path / "outside"
    if not dangling:
        outside.write_text("mine")
    OUT.mkdir(parents=True)
    (OUT / "a.yml").symlink_to(outside)

    assert [export({"a": build()}, *options).status for options in [(), ("--force",)]] == [2, 0]
    assert not (OUT / "a.yml").is_symlink()
    assert not outside.exists() if dangling else outside.read_text() == "mine"


def test_a_default_folder_that_leads_out_of_the_checkout_must_be_named(export, tmp_path):
    Path(".forgejo").symlink_to(tmp_path)
    assert (export({"a": build()}, "--force").status, (tmp_path / "workflows").exists()) == (2, False)
    assert export({"a": build()}, "--out", OUT).status == 0


@pytest.mark.parametrize(
    ("out", "status", "cause"),
    [(".", 2, "itself"), ("full", 2, "is a folder"), ("ci.yml/x", 1, "cannot be written"), ("", 2, "is empty")],
)
def test_force_spares_what_is_no_workflow(cli, out, status, cause):
    Path("ci.yml").write_bytes(EXAMPLE.read_bytes())
    Path("full/review.yml").mkdir(parents=True)
    before = contents()
    ran = cli("export", "forgejo", "ci.yml", "--out", out, "--force")
    assert (ran.status, contents()) == (status, before)
    assert cause in ran.err


@pytest.mark.parametrize("earlier", [False, True])
def test_a_failure_at_the_last_file_leaves_all_as_it_was(export, monkeypatch, earlier):
    if earlier:
        export({"a": build("old")})
    before, replace = contents(), Path.replace

    def failing(path, target):
        if target == OUT / "c.yml":
            raise OSError(28, os.strerror(28))
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", failing)
    ran = export({"a": build(), "b": build(), "c": build()}, "--force")
    assert (ran.status, contents()) == (1, before)
    assert "No space left" in ran.err


def test_branches_that_a_start_by_hand_ignores_get_a_note(export):
    assert "Not converted: trigger.branches" in export({"a": build(branches=["main"])}).out
    assert "trigger.branches" not in export({"b": build(branches=["main"], onPush=True), "c": build()}).out


def test_a_no_break_space_in_a_command_is_kept_and_gets_a_note(export):
    assert "looks like a space" not in export({"a": build("make\ttest all\n")}).out
    assert "U+00A0, which looks like a space" in export({"b": build("make\xa0test")}).out
    assert command_of(linted()["b.yml"]) == "make\xa0test"


def test_a_build_without_a_command_gets_werkators_and_a_leftover_limit_is_no_build(export):
    ran = export({"a": {"trigger": {"onPush": True}}, "maxConcurrent": 2})
    assert "Werkator's default runs" in ran.out
    assert "builds.maxConcurrent is ignored" in ran.err
    assert [command_of(each) for each in linted().values()] == ["./gradlew --console=plain --no-daemon test"]


def test_a_command_has_bash_and_the_branch_that_is_checked_out(export):
    export({"a": build("[[ $branch == main ]]", onPush=True, **REVIEW)})
    jobs = {name: job for workflow in linted().values() for name, job in workflow["jobs"].items()}
    assert {name: (job["steps"][-1]["shell"], job["env"]["branch"]) for name, job in jobs.items()} == {
        "build": ("bash", "${{ github.ref_name }}"),
        "review": ("bash", "${{ github.event.pull_request.base.ref }}"),
    }
