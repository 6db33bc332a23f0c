schema_version: 9
backpressure:
  schema_version: 1
  global: {in_flight: 4, integration: 2}
  repositories:
    acme/api: {in_flight: 1, integration: 1}
    "*": {in_flight: 2, integration: 2}  # each repository that is not listed
  exceptions:
    - task: hotfix-9
      until: 2027-01-05T18:00:00+01:00
      reason: Outage.
  rationale: Reviews waited 40 minutes with nine tasks open; trying four.
worker_kinds:
  - {name: swift, window_group: team-plan}  # kinds in one group share an account's quota
  - {name: steady}
task_queue:
  max_attempts: 4
  retry_seconds: 30
task_budgets:
  - {jobs: 2, role: reviewer}
  - {cost: 50, per: 24h, estimate: 2.50}  # the estimate is reserved when a job starts
task_landing:
  max_rounds: 4
  reviewers: ["review-bot[bot]"]
  repositories:
    acme/api: {merge: approved, checks: [lint, test]}
pools:
  deploy: {global: 2, per_repository: 1}
freshness:
  limit: 6
  max_seconds: 240
  sla: 48h
