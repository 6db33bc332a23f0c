"""Every call on tasks: it goes to the real `Gate`, is entered in the books, and the two are compared."""

from wipgate.adapters import MustWait, NothingToStart

from .books import PHASES, READBACKS, Job, Task
from .world import expect, require


class Desk:
    def __init__(self, world, gate, books, orders):
        self.world, self.gate, self.books, self.orders = world, gate, books, orders
        self.jobs, self.enrolled = {}, {}
        self._policy, self._report = world.folder / "policy.md", world.folder / "report.md"
        self._policy.write_text("0")
        self._report.write_text("Done.")

    def admit(self, name, again=False):
        order, books = self.orders[name], self.books
        task = books.tasks.get(name) or Task(order)
        refusal = "task_unsettled" if again and (task.unsettled or (task.outcome and task.enrollments)) else None
        inputs = {"profile": order.profile, "after": order.after, "policies": [self._policy] * order.has_policy}
        if summary := self.world.attempt(
            refusal, self.gate.admit, name, repository=order.repository, again=again, **inputs
        ):
            if again and task.outcome:
                task = Task(order, held=task.held)
            if again or not task.admitted:
                task.admitted, task.repository, task.policy = True, order.repository, books.policy
            books.tasks[name] = task
        return self._agreed(summary)

    def start(self, name, role=None, round=0, replan=False):
        order, books, asked = self.orders[name], self.books, role and (role, round)
        # A task with no inputs is admitted by its first start.
        repository = None if order.has_inputs or asked else order.repository
        task = books.tasks.get(name)
        asked = asked and (role, round or (task.round if task else 0))
        refusal = None
        if task is None and repository is None:
            refusal = "unknown_task"
        elif asked and not task.outcome and not task.in_flight:
            refusal = "task_not_started"
        viewed = None if refusal or asked or replan else self._view(name, repository)
        request = {"repository": repository, "role": role, "fix_round": round, "replan": replan}
        if (step := self.world.attempt(refusal, self.gate.start, name, **request)) is None:
            return None
        task = books.tasks.setdefault(name, Task(order))
        if repository:
            task.admitted, task.repository = True, repository
        require(viewed in (None, (bool(step), step.reason)), f"the view said {viewed}, and start {step.reason}")
        if step:
            self._check_reservation(task, step, asked or (step.role, step.correction))
        elif task.in_flight:
            require(step.capacity is None or step.capacity.allowed, "capacity held up started work")
        self._compare_reason(step.reason, books.obstacle(task, asked))
        if not step:
            return None
        wanted = task.next_job(asked)
        expect(step.role, wanted[0], "the role reserved")
        job = self.jobs[step.dispatch] = Job(step.dispatch, name, *wanted)
        task.jobs.append(job)
        return job

    def launch(self, job):
        task = self.books.tasks[job.task]
        expected = self.books.obstacle(task, launching=job) if job.status == "reserved" else "dispatch_not_reserved"
        try:
            reason = self.gate.launch(job.id).reason
        except (MustWait, NothingToStart) as error:
            reason = error.code
        self._compare_reason(reason, expected)
        if job.status == "reserved":
            job.status = "not_sent" if reason else "sending"
            if reason:
                task.end_job(job)
        return reason is None

    def settle(self, job, status):
        refusal = "dispatch_final" if job.settled and job.status != status else None
        if (summary := self.world.attempt(refusal, self.gate.settle, job.id, status)) and job.status != status:
            job.status = status
            if job.dropped:
                self.books.tasks[job.task].end_job(job)
        return self._agreed(summary)

    def report(self, job, verdict):
        task = self.books.tasks[job.task]
        if job.verdict:
            refusal = None if job.verdict == verdict else "already_reported"
        else:
            refusal = "late_report" if job.dropped or job not in task.jobs else None
        summary = self.world.attempt(refusal, self.gate.report, job.id, self._report, verdict=verdict)
        if summary and not job.verdict:
            job.status, job.verdict = "applied", verdict
            before = task.phase
            task.end_job(job)
            if task.phase != before:
                self.world.note("outcomes", f"report leads to {task.phase}")
        return self._agreed(summary)

    def give_up(self, job):
        task = self.books.tasks[job.task]
        summary = self.world.attempt(job.verdict and "already_reported", self.gate.give_up, job.id)
        if summary and not job.dropped and job in task.jobs:
            job.status, job.lost = "applied", True
            task.end_job(job)
        return self._agreed(summary)

    def enroll(self, name, job=None):
        id = self.gate.enroll(name, dispatch=job and job.id)
        self.books.tasks[name].enrollments[id] = job
        self.enrolled[id] = name
        return id

    def resolve(self, enrollment):
        self.books.tasks[self.enrolled[enrollment]].enrollments.pop(enrollment, None)
        return self._agreed(self.gate.resolve(enrollment))

    def record(self, name, role, placed):
        order = self.orders[name]
        task = self.books.tasks.setdefault(name, Task(order))
        summary = self.gate.record(name, role=role, repository=order.repository if placed else None)
        task.recorded.add((role, 0))
        if placed:
            task.repository = order.repository
        if role == "developer":
            task.outcome = None
            task.advance()
        return self._agreed(summary)

    def readback(self, name, phase, evidence):
        task = self.books.tasks[name]
        repeat = (phase, evidence) in task.proofs
        refusal = None if repeat or (task.phase == phase and phase in READBACKS) else "wrong_phase"
        if (summary := self.world.attempt(refusal, self.gate.readback, name, phase, evidence=evidence)) and not repeat:
            task.proofs.add((phase, evidence))
            if phase == PHASES[-1]:
                task.outcome = "merged"
            else:
                task.stage = PHASES[PHASES.index(phase) + 1]
        return self._agreed(summary)

    def close(self, name, outcome):
        task = self.books.tasks[name]
        refusal = None if task.outcome in (None, outcome) else "already_closed"
        if summary := self.world.attempt(refusal, self.gate.close_task, name, outcome=outcome):
            task.outcome = outcome
        return self._agreed(summary)

    def escalate(self, name):
        task = self.books.tasks[name]
        refusal = None if task.admitted and not task.outcome else "wrong_phase"
        if summary := self.world.attempt(refusal, self.gate.escalate, name, code="stuck"):
            task.in_exception = True
        return self._agreed(summary)

    def retry(self, name, new_round=False):
        task = self.books.tasks[name]
        if not new_round:
            refusal = None if task.phase == "exception" else "wrong_phase"
        elif not task.in_flight or task.outcome:
            refusal = "wrong_phase"
        else:
            # With no profile, a caller may have started jobs of any round.
            out = task.jobs_out if task.order.profile else [j for j in task.jobs if not (j.dropped or j.verdict)]
            refusal = "job_out" if out else None
        if summary := self.world.attempt(refusal, self.gate.retry, name, new_round=new_round):
            task.in_exception = False
            if new_round:
                task.stage, task.round = "implement", 1 + max([task.round, *(job.round for job in task.jobs)])
            task.advance(extra_round=True)
        return self._agreed(summary)

    def hold(self, name):
        self.gate.hold(name, reason="Paused.")
        self._set_hold(name, True)

    def resume(self, name):
        self.gate.resume(name)
        self._set_hold(name, False)

    def quota(self, kind, remaining):
        self.gate.quota(kind, remaining=remaining)
        self.books.quota[kind] = remaining, self.world.clock()

    def edit_policy(self):
        self.books.policy += 1
        self._policy.write_text(str(self.books.policy))

    def compare_status(self, status):
        holders = {each.task: (each.repository, each.integration) for each in status.tasks.holders}
        expect(holders, self.books.in_flight(), "the holders in the status")
        for holder in status.tasks.holders:
            task = self.books.tasks[holder.task]
            claims = {job.id for job in task.unsettled} | set(task.enrollments)
            expect({claim.id for claim in holder.claims if claim.id}, claims, f"the claims of {holder.task}")

    def _set_hold(self, name, held):
        if name is None:
            self.books.all_held = held
        else:
            self.books.tasks[name].held = held

    def _view(self, name, repository):
        """Whether a start would go ahead, and if not why. `ready` shows only what is known, admitted and open."""
        task = self.books.tasks.get(name)
        if task and task.admitted and (task.in_flight or not task.outcome):
            (item,) = self.gate.ready(task=name).items
            return bool(item), None if item else item.reason
        found = self.gate.explain(name, repository=repository)
        return bool(found), None if found else found.obstacles[0].reason

    def _check_reservation(self, task, step, job):
        name = task.order.name
        require(
            step.dispatch not in self.jobs and not task.has_job(*job), f"the job {job} of {name} was reserved twice"
        )
        limit = self.books.limit_reached(task.repository)
        if limit and not task.in_flight:
            require(self.books.is_excepted(name), f"{name} started past {limit} with no exception")
        if limit:
            self.world.note("outcomes", "started work went on at a limit" if task.in_flight else "start by exception")

    def _compare_reason(self, reason, expected):
        if not (reason == "quota_exhausted" and expected is None and self.books.exhausted_kinds()):
            expect(reason, expected, "the reason to wait")
        if reason:
            self.world.note("refusals", reason)

    def _agreed(self, summary):
        if summary is not None:
            task = self.books.tasks[summary.task]
            expect(
                (summary.phase, summary.correction, summary.outcome, summary.in_flight, summary.integration),
                (task.phase, task.round, task.outcome, task.in_flight, task.in_integration),
                f"phase, round, outcome, in flight and integration of {summary.task}",
            )
        return summary
