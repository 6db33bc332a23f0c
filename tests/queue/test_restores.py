"""A store that is copied, restored or made anew while it is in use."""


def test_a_copy_names_the_jobs_whose_end_it_will_miss(shift, store, cli, tmp_path):
    shift.admit("done", "t")
    shift.do()
    with shift.gate.job() as job:
        copied = cli("store", "copy", store, tmp_path / "copy", "--json")
    assert (copied.status, copied.json["running"]) == (0, {job.dispatch: "t"})
    assert f"t's job {job.dispatch} has not ended" in copied.err
    assert cli("store", "copy", store, tmp_path / "later").err == ""
